// Where the console is. It all lies in the URL's fragment, which no server is sent.

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address of a page. The graph keeps its centre, unless `around` is given. */
export function href(place) {
  const terms = Object.entries({ around: route().around, ...place });
  return `#${new URLSearchParams(terms.filter(([, value]) => value))}`;
}

/** This page, with some terms changed. */
export const amended = (terms) => href({ ...route(), ...terms });

export const toBelief = ({ subject, predicate }, more) =>
  href({ page: "belief", subject, predicate, ...more });
export const toSubject = (subject) => href({ page: "subject", subject, around: subject });

/** Go somewhere while typing: the focus stays, and with `replace` Back skips what was typed. */
export function drift(address, replace = true) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("drift"));
}
