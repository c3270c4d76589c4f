"""What a checkpoint may drop.

An op *goes* if it has been dead since before the cutoff, and nothing that stays still needs it.
Dropping all that goes must change no answer, now or when more ops arrive.

dead        Replaced, ended, retracted or expired, for every reader, with and without the quarantine
            orders, both at the cutoff and now. Or void, or erased.
needed      A premise of an op that stays. A vote, since a round is known by the rounds before it.
            An op that names one which has not arrived, and must replace it when it does.
            The last dated claim of its kind, which ends any earlier one that is still to come.
            A claim that was extracted from a note which stays: without it, the note would be
            extracted again, and its withdrawn sentence shown. An update of a retracted record
            which stays, since erasing the last version finds the first through it.

A premise can be dead and needed. If all that replaced it stayed too, one citation would hold the
rest of its slot's history. So the checkpoint gives it a *tombstone*. With (x) dropped::

    a <- (b) <- (c) <- d        a stays `replaced` by its tombstone
    ^
    `-- because -- risk

A retraction, an archive or an erasure goes only with all that it names, and a lease's release only
with its hold. Board edits stay, since later edits are placed by them. So do ops that this release
cannot read.

Whatever undoes an op older than the cutoff, such as a rollback, would bring back what that op had
replaced. It cannot, once that is dropped: this is what `history` is for.

slots       Which ops of one slot are dead, and whether the rest read the same without them.
selection   From a space's ops to those that go.
"""
