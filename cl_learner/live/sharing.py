"""A live learner's side of a fleet pull, in the bytes that travel. On the trainer's thread."""

from cl_learner.errors import IncompatibleError, InputError
from cl_learner.live.autosave import Autosave
from cl_learner.live.context import Context
from cl_learner.memory.commands import Absorb
from cl_learner.memory.container import FORMAT_VERSION, Tree, pack, unpack_with_version
from cl_learner.memory.exchange import Pictures, pictures_to_give
from cl_learner.memory.ids import IdSet

ANSWER_BYTES = 4 << 20
"""A pull comes in parts of about this size, so that neither side is held up for long."""


class Sharing:
    def __init__(self, context: Context, autosave: Autosave) -> None:
        self._context = context
        self._autosave = autosave
        self._declined = IdSet()
        """Lessons that did not fit. They are asked for again once a correction may make room."""
        self._declined_after: object = None

    def digest(self) -> str:
        return self._autosave.core.exchange.digest(self._pictures)

    def inventory(self) -> bytes:
        return pack(self._autosave.core.exchange.inventory(self._declined))

    def share(self, message: bytes) -> bytes:
        inventory, version = self._unpack(message, "the inventory")
        if version < FORMAT_VERSION:
            raise IncompatibleError(
                f"the caller has format version {version}, and this robot has {FORMAT_VERSION}: "
                "upgrade cl_learner on the caller, and the two will share again"
            )
        return pack(self._autosave.core.share(inventory, self._pictures, ANSWER_BYTES))

    def receive(self, message: bytes, source: str) -> bool:
        """Return whether the peer has more, and it is worth asking again."""
        memory = self._autosave.core.memory
        shared, revision = self._unpack(message, source)[0], memory.revision
        outcome = self._autosave.apply(Absorb(shared, source, in_part=True))
        self._context.health.note_losses(outcome.losses)
        corrections = (memory.origin, memory.corrections, shared.get("names"))
        again = bool(self._declined) and corrections != self._declined_after
        newly_declined = outcome.declined - self._declined
        self._declined = outcome.declined if again else self._declined | outcome.declined
        self._declined_after = corrections
        progress = memory.revision != revision or bool(newly_declined)
        return again or (bool(shared.get("more")) and progress)

    @property
    def _pictures(self) -> Pictures:
        return pictures_to_give(
            self._context.options.fleet_pictures, self._autosave.core.settings.find
        )

    def _unpack(self, message: bytes, source: str) -> tuple[Tree, int]:
        limit_mb = self._autosave.core.settings.max_snapshot_mb
        # An ordinary answer carries corrections, so even the lowest limit must let it in.
        if len(message) > max(limit_mb << 20, 4 * ANSWER_BYTES):
            raise InputError(f"{source} is over max_snapshot_mb, which is {limit_mb}")
        return unpack_with_version(message, source)
