// Who is signed in. Pages are drawn only once that is known. The server checks the role again on each request.

import { Live } from "./live.js";

const ROLES = ["viewer", "approver", "admin"];
let live = null;

export const loadUser = () => (live = new Live("user"));

/** `{ name, role }`. The name is null for whoever signed in with STUDIOLO_TOKEN. */
export const user = () => live.data;

/** Whether the user has this role or a higher one. */
export const may = (role) => ROLES.indexOf(user()?.role) >= ROLES.indexOf(role);
