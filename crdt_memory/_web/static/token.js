// The token lasts as long as the tab. A link can carry one as #token=…, which no server is sent.

const KEY = "crdt-memory-token";

export function storedToken() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    sessionStorage.setItem(KEY, linked);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem(KEY);
}

export const keepToken = (token) => sessionStorage.setItem(KEY, token);
export const forgetToken = () => sessionStorage.removeItem(KEY);

addEventListener("hashchange", () => location.reload());
