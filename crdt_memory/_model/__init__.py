"""What ops mean: who sees them, what replaces what, and how evidence is weighed.

This package is pure. It has no database, clock, randomness or setting of its own: it is handed ops
through `source.OpSource`, the fleet's policy as `policy.Rules`, and the time as `When`.

Why two replicas agree
======================

A replica is a set of signed ops that only grows, and merging is set union. Every answer is a
function of that set. So replicas that hold the same ops answer alike, in whatever order the ops
came. Three rules keep it so.

1. **An op names what it acts on by id.** It never says "the current value", which would mean
   something else on each replica. Ids are hashes, so an op can only name ops older than itself.
2. **Nothing is decided on arrival.** An op that names one not yet held takes effect when that one
   comes. A revocation or a quarantine changes no op: it changes which ops count, and undoing it
   restores every answer.
3. **No clock settles a conflict.** Writes that had not seen each other both stay, and are weighed.
   Only dates that a writer states on purpose (`valid_from`) put claims in order.

An admin's checkpoint is the one thing that takes ops away, and only such as bear on no answer: see
`retention`.

The words
=========

op          One signed statement or action: a claim, a note, a retraction.             `op`
voice       Whose word an op is: its origin or, if it names none, its signer.          `op`
signer      The agent behind an op: its key, or the voice granted to that key.         `op`
scope       The tenant and the user for whom an op was written, if any.                `scopes`
count       An op counts for a reader if it is valid, in scope and not quarantined.    `visibility`
premise     An op that another was written `because` of.                               `visibility`
override    To replace, end or retract an op. Trust says who may.                      `visibility`
slot        All the claims on one subject and predicate, or the notes with one key.    `replacement`
replace     To end or correct an op by naming its id.                                  `replacement`
succeed     To end a dated claim by having a later date.                               `replacement`
status      What became of an op: live, replaced, ended, retracted and so on.          `replacement`
opinion     What one voice says of one value, and how surely.                          `fusion`
tally       A slot's live claims, weighed into a belief.                               `weighing`
rules       The admins' policy: definitions, aliases, trust and quarantine orders.     `policy`

A read takes them in that order, and `reader.Reader` joins them: which ops count, which of those are
live, and what the live ones add up to.

Histories
=========

Time runs to the right, and `a <- b` means that b names a as replaced.

A voice corrects itself. Only its last word is live::

    crm:    free <- pro                     belief: pro

Two voices that had not seen each other. Nothing names either, so both are weighed::

    crm:    free                            belief: free or pro, disputed
    sales:  pro

A revision replaces what its writer had seen, and cannot touch what it had not::

    crm:    free <----.
    admin:             `- gold              live: gold and pro
    sales:  pro

A replacement holds only while the op that made it counts::

    crm:    free <- [pro, quarantined]                  live: free
    crm:    free <- [pro, quarantined] <- gold          live: gold, which reaches through

A model's word cannot override a tool's, nor outweigh it::

    crm:    free                            belief: free, disputed
    model:  pro, as a revision

A premise passes on its scope and its trust, and leaves what rests on it stale if it falls::

    web:    rumour <- denied
              ^
    agent:    `-- because -- risk           risk: unverified and stale
"""
