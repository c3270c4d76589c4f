// Signing in to the replica that served this page.

import { connect } from "./dashboard.js";
import { byId } from "./dom.js";
import { forgetToken, keepToken, storedToken } from "./token.js";

function askForToken(problem = "") {
  forgetToken();
  byId("sign-in").hidden = false;
  byId("sign-in-problem").textContent = problem;
  byId("token").focus();
}

async function signIn(token) {
  if (!/^[\w-]+$/.test(token)) return askForToken("That is not a token. One starts with cmt_.");
  try {
    await connect("", token, askForToken);
  } catch (error) {
    return askForToken(error.message);
  }
  keepToken(token);
  byId("sign-in").hidden = true;
  byId("token").value = byId("sign-in-problem").textContent = "";
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("token").value.trim());
};

const token = storedToken();
if (token) signIn(token);
else askForToken();
