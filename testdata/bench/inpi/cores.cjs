// @tintinweb/pi-subagents runs as many agents at once as there are cores, less two. This tells it of 14.
const os = require("node:os");
const [core] = os.cpus();
os.cpus = () => Array(14).fill(core);
require("node:module").syncBuiltinESMExports();
