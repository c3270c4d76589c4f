// The token lasts as long as the tab. A link can carry one as #token=…, which no server is sent.

import { amended, route } from "./route.js";

const KEY = "crdt-memory-token";

export function storedToken() {
  const linked = route().token;
  if (linked) {
    sessionStorage.setItem(KEY, linked);
    history.replaceState(null, "", amended({ token: null }));
  }
  return sessionStorage.getItem(KEY);
}

export const keepToken = (token) => sessionStorage.setItem(KEY, token);
export const forgetToken = () => sessionStorage.removeItem(KEY);

addEventListener("hashchange", () => route().token && location.reload());
