"""Filing subjects anew, when the fleet's `names` setting changes which spellings are one."""

from crdt_memory._model.policy import Rules
from crdt_memory._model.source import tag

from .columns import links_of
from .database import Database
from .queries.ops import scan_ops
from .schema import Link


def refile_subjects(db: Database, rules: Rules) -> None:
    db.rows("DELETE FROM links WHERE type = ?", Link.MENTIONS)
    for op in scan_ops(db, "kind IN ('claim', 'note', 'open')"):
        if op.subject:
            topic = tag(rules.subject_hash(op.subject))
            db.rows("UPDATE ops SET topic = ?1 WHERE n = ?2 AND topic != ?1", topic, op.n)
        for target, link in links_of(rules, op):
            if link == Link.MENTIONS:
                db.rows("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", target, link, op.n)
