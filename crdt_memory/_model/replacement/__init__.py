"""What replaces what.

A write never deletes. It names by id the ops that it takes the place of, and a reader works out
from those names which ops are live. Two things can end a claim.

**Being named.** `believe` names its own voice's earlier claims. `revise` and a keyed note *replace
other origins* too: they name every op of the slot that their writer saw. A name takes effect only
while the op that gives it counts, is in the same scope, and may override its target::

    a <- b <- c         live: c
    a <- b <- [c]       live: b     c is void or quarantined, so b is back
    a <- [b] <- c       live: c     c reaches through b to what b had replaced

A plain `believe` *corrects*: its target was never true, and is `replaced`. A revision, or a claim
with another date, says that the world changed: its target is `ended`, and `at=` still finds it.

**A later date.** Where a slot holds one value, a claim with `valid_from` *succeeds* those with an
earlier one that it may override. It need not name them, so the order of writing is of no account,
and retracting it brings the one before back::

    2019: Porto ... 2024: Oslo          live: Oslo
    2019: Porto ... 2024: (Oslo)        live: Porto     Oslo is retracted

links       Which names hold without asking the policy, so that the store can index them.
statuses    The rule itself: from a slot's ops to the status of each.
changes     Claims that add, replace, end or deny as of a date, as a conversation gives them.
quorum      Rounds of votes, where a predicate needs several agents to agree.
slots       Loading as little of a slot as gives the same statuses as all of it.
naming      The writer's side: which ids a new op names.
tombstones  What an erasure must name, so that nothing comes back or is exposed without its targets.
"""
