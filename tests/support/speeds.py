from smol_lsp.inference.runtime.speed import Speed


class FixedSpeed(Speed):
    """What a test says that passes cost, whatever they take here."""

    def observe(self, tokens, seconds):
        pass
