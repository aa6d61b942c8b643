package viewer

import "net"

// WrapListener lets a test come between the server and its connections.
func (s *Server) WrapListener(wrap func(net.Listener) net.Listener) { s.listener = wrap(s.listener) }
