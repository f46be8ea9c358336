"""Finds out by trial how a language model may be run, and what of it can be looked into."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from xgame import Tokens, XgameError, notice
from xgame_generation._network import Exchange, Network
from xgame_generation._starts import Start, Starts, cache_of
from xgame_hf import Layers, fault, find_layers, gives, same, why_no_gradients
from xgame_torch import log_odds


class Probe:
    """Two short exchanges, and what the plain model gives for them. Use it inside ``frozen``."""

    def __init__(self, network: Network, name: str, ids: Sequence[int]) -> None:
        self.network, self.core, self._name = network, network.core, name
        words = np.resize(np.array(ids, np.int64), 12)
        self._long, self._short = (
            Exchange(Tokens(prompt, np.tile([0, 1], (len(prompt), 1))), tuple(answer.tolist()))
            for prompt, answer in ((words[:9], words[9:]), (words[3:7], words[:2]))
        )
        self._expected = self._plain(self._long)
        if why := fault(lambda: same(self.forward([self._long.prompt]), self._expected)):
            raise XgameError(
                f"xgame cannot reproduce the probabilities of {name} ({why}), so it will not "
                "explain them. Pass a function that gives them instead."
            )

    def _plain(self, exchange: Exchange) -> Tensor:
        network, answer = self.network, exchange.answer
        inputs = {"input_ids": exchange.ids.tolist()}
        if network.crosses:
            earlier = [network.start_id, *answer[:-1]]
            inputs = {"input_ids": exchange.prompt.ids.tolist(), "decoder_input_ids": earlier}
        given = {name: torch.tensor([ids], device=network.device) for name, ids in inputs.items()}
        logits = network.model(**given, return_dict=True).logits
        return log_odds(logits[:, -len(answer) :], [answer]).to(logits.dtype)

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        embeddings: Tensor = self.network.table(self.network.rows(tokens).ids)
        return embeddings

    def forward(self, tokens: Sequence[Tokens], embeddings: Tensor | None = None) -> Tensor:
        exchanges = [Exchange(each, self._long.answer) for each in tokens]
        return self.network.steps(exchanges, embeddings)

    def settle_passes(self) -> None:
        """Set whether rows may share a pass, and a start."""
        network, long = self.network, self._long
        # Such positions depend on the length of the whole pass, but only on long texts.
        if "longrope" in str(getattr(network.config.get_text_config(), "rope_parameters", "")):
            return

        def together() -> Tensor:
            both = network.steps([long, self._short])
            return torch.cat([both[:1], both[1:, :2]], dim=1)

        def resumed() -> Tensor:
            network.steps([long], cache=(cache := cache_of(None, 0, 1)))
            start = Start.of(long.prompt.ids, cache, 0)
            return network.steps([long], cache=cache_of(start, 5, 1))

        network.batches = gives(torch.cat([self._expected, self._plain(self._short)], 1), together)
        if not network.crosses and gives(self._expected, resumed):
            network.starts = Starts()

    def look_into(self) -> tuple[list[str], Layers | None]:
        """Its capabilities, and its layers."""
        prompt, offers = self._long.prompt, []
        why = fault(lambda: same(self.forward([prompt], self.embed([prompt])), self._expected))
        if why := why or why_no_gradients(self, prompt):
            notice(f"{self._name} offers no gradients ({why}).")
        else:
            offers += ["gradients", "differentiable"]
        layers = find_layers(self.core, partial(self.forward, [prompt]), len(prompt.ids))
        if layers is not None:
            offers += ["layer-outputs", *["layer-gradients", "layer-attributions"] * (not why)]
        shown: list[Tensor] = []
        watched = partial(self.network.steps, [self._long], None, lambda w, _: shown.append(w))
        if gives(self._expected, watched) and len({each.shape for each in shown}) == 1:
            offers += ["attention", *["erasing", "attention-knockouts"] * (not why)]
        return offers, layers
