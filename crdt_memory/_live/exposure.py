"""Recording what a watch or a mirror passes on. They read all the time, beside other reads."""

from collections.abc import Iterable

from crdt_memory._beliefs.exposure import Exposure
from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op


def streamed(viewpoint: Viewpoint, claims: Iterable[Claim], texts: Iterable[Op] = ()) -> None:
    """Add to what the reader was shown, where another read would start a new list after a write.

    The reader's own words are left out, or each of its writes would carry all the earlier ones.
    """
    me, origin = viewpoint.replica.key.public, viewpoint.default_origin

    def own(claim: Claim) -> bool:
        vouched = claim.origin == origin or "unverified" not in claim.markers
        return vouched and (claim.author_key, claim.user) == (me.hex(), viewpoint.user)

    news = [claim for claim in claims if not own(claim)]
    edits = [text.id for text in texts if (text.author, text.origin) != (me, origin)]
    if news or edits:
        viewpoint.showed([*edits, *viewpoint.replica.service(Exposure).carry(viewpoint.reader)])
        viewpoint.showed_claims(news)
