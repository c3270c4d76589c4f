"""Store-and-forward for agents that cannot reach each other, or are never online together.

A fleet shares one *stream*: numbered *frames* on a NATS server. Each has a *topic*, and an agent
reads those of its topics in order, its own included. The server is not trusted. It may drop,
repeat, reorder or expire any frame, and can read none: a frame holds either a secret wrapped for a
reader of a space, or a signed *message* sealed with such a secret.

Nobody can ask an offline peer what it lacks, so agents *report* their heads, and one rule decides
what is sent. An entry is *available* if every reader of its space has reported it, or if it was
seen on the stream, sealed for those readers, after an available parent. Whatever is not available
is sent. New writes, new readers and repairs all follow from that.

One exchange. A writes the entry e5, and B, who has e4, is offline:

    frame  from  topic
    10, 11 A     inboxes  a secret for "shared", wrapped for A and for B
    12     A     shared   Entries [e5]    A reads it back, so e5 is available. A may go offline.
    13     A     shared   Report: I hold e5
                                          B comes online, reads 11 to 13, and verifies e5.
    14     B     shared   Report: I hold e5, and have read to 13      A's `flush` can count B.

Had the server withheld 12 from B, frame 14 would say "I hold e4, and have read to 13". Whoever
reads that stops counting e5 as seen, so it is sent again: by any holder after a random wait,
unless that holder sees it sent first. The same happens if 11 or 12 expires before B has reported
e5. A loss that repeats is repaired with exponential back-off.

What is sent again goes by *backfill*, which only those who lack it download. A fleet of level 1 has
one topic and no backfill, as in 0.1.

    protocol      one agent's state machine, which does no I/O; `state` has its parts
    membership    who reads each space, and so which `topics` this agent follows
    receiving     what each message does
    delivery      which entries are available; `doubts` says whose word on that is not taken
    outbox        sending those that are not, and `backfill`
    reports       when to report; `head_lists` keeps them short; `peer_status` compares them
    joining       invites, and senders whose grants have not arrived; `leaving`
    messages      their encoding; `keyring` seals them into frames
    saved_state   what is kept between runs
    driver        runs the protocol against `jetstream`, at a `location`; `merging` orders topics
"""
