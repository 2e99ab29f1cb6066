import { watchConnection } from "./core/connection.js";
import { mount } from "./core/redraw.js";
import { startRouter } from "./core/router.js";
import { startSession } from "./core/session.js";
import { frame } from "./frame/frame.js";
import { listenForSearchKeys } from "./frame/search.js";
import { ROUTES } from "./routes.js";

watchConnection();
startSession();
startRouter(ROUTES);
listenForSearchKeys();
mount(document.body, frame);
