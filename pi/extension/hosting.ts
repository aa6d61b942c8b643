// Lets the agents of a run work in this Pi. The code that runs them comes with the program: see pi/borrow.go.

import { connect } from "node:net";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

export interface Invitation {
	script: string;
	socket: string;
}

/** Modules by their paths. Pi's loader would run one anew for each import. */
const modules = new Map<string, Promise<typeof import("../host/guest.mjs")>>();

/** Returns the function that accepts a program's invitations. It does not need ctx to stay valid. */
export function hostFor({ model, modelRegistry }: ExtensionContext): (invitation: Invitation) => void {
	return (invitation) => {
		const socket = connect(invitation.socket).on("error", () => {}); // the program reports a lost connection
		const module = modules.get(invitation.script) ?? import(invitation.script);
		modules.set(invitation.script, module);
		module
			.then(({ serve }) => serve(socket, invitation, { model, modelRegistry }))
			.catch((error) => {
				modules.delete(invitation.script);
				socket.resume().end(`${error}\n`);
			});
	};
}
