// Applies hex-encoded Yjs updates, one a line, and prints the document as JSON after each.
import { readFileSync } from "node:fs";
import * as Y from "yjs";

const doc = new Y.Doc();
for (const line of readFileSync(0, "utf8").trim().split("\n")) {
  Y.applyUpdate(doc, Buffer.from(line, "hex"));
  const read = { beliefs: doc.getMap("beliefs").toJSON(), boards: doc.getMap("boards").toJSON() };
  console.log(JSON.stringify(read));
}
