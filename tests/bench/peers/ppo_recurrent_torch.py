"""The common workload with memory, in eager PyTorch: `sojourn run ppo memory=lstm`.

Actor and critic are each Linear(4, 64), tanh, LSTM(64, 64) and a linear head. A minibatch is 16 whole sequences.
PyTorch's LSTM cannot reset a row within a sequence, so each sequence is cut where any of its rows starts an episode,
and the pieces between the cuts go through the fused LSTM.
"""

import numpy as np
import torch
import workload as w  # first: sets the thread limits
from torch import nn


class Network(nn.Module):
    def __init__(self, outputs, last_gain):
        super().__init__()
        self.first = nn.Linear(4, w.HIDDEN)
        self.memory = nn.LSTM(w.HIDDEN, w.HIDDEN)
        self.last = nn.Linear(w.HIDDEN, outputs)
        for layer, gain in ((self.first, 2**0.5), (self.last, last_gain)):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)

    def forward(self, observations, state, kept):
        """kept is [steps, rows]: 0 where an episode starts, and 1 elsewhere."""
        features, pieces = self.first(observations).tanh(), []
        cuts = sorted({0, len(kept), *(kept == 0).any(1).nonzero()[:, 0].tolist()})
        for start, end in zip(cuts, cuts[1:]):
            state = tuple(part * kept[start, :, None] for part in state)
            piece, state = self.memory(features[start:end], state)
            pieces.append(piece)
        return self.last(torch.cat(pieces)), state


def build(seed):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    actor, critic = Network(2, 0.01), Network(1, 1.0)
    parameters = [*actor.parameters(), *critic.parameters()]
    adam = torch.optim.Adam(parameters, lr=w.LR, eps=w.ADAM_EPS, fused=True)

    observations = np.zeros((w.STEPS + 1, w.ENVS, 4), np.float32)
    observations[-1] = rng.uniform(-0.05, 0.05, (w.ENVS, 4))
    logits = np.zeros((w.STEPS, w.ENVS, 2), np.float32)
    actions = np.zeros((w.STEPS, w.ENVS), np.int64)
    kept = np.zeros((w.STEPS + 1, w.ENVS), np.float32)
    age = np.zeros(w.ENVS, np.int64)
    inputs, flags = torch.from_numpy(observations), torch.from_numpy(kept)
    states = {network: (torch.zeros(1, w.ENVS, w.HIDDEN),) * 2 for network in (actor, critic)}

    @torch.no_grad()
    def collect():
        ended, noise = [], rng.gumbel(size=logits.shape)
        observations[0], kept[0] = observations[-1], kept[-1]
        for t in range(w.STEPS):
            output, states[actor] = actor(inputs[t : t + 1], states[actor], flags[t : t + 1])
            logits[t] = output[0].numpy()
            actions[t] = (logits[t] + noise[t]).argmax(1)
            observations[t + 1], fell = w.cartpole(np, observations[t], actions[t])
            age[:] += 1
            done = fell | (age >= w.TIME_LIMIT)
            kept[t + 1] = ~done
            if done.any():
                ended.extend(age[done].tolist())
                observations[t + 1, done] = rng.uniform(-0.05, 0.05, (done.sum(), 4))
                age[done] = 0
        values, states[critic] = critic(inputs[:-1], states[critic], flags[:-1])
        values = torch.cat([values, critic(inputs[-1:], states[critic], flags[-1:])[0]])[..., 0].numpy()
        advantages = 1 + w.GAMMA * kept[1:] * values[1:] - values[:-1]
        for t in reversed(range(w.STEPS - 1)):
            advantages[t] += w.GAMMA * w.LAMBDA * kept[t + 1] * advantages[t + 1]
        taken = torch.from_numpy(actions)[..., None]
        log_probs = torch.from_numpy(logits).log_softmax(2).gather(2, taken)[..., 0]
        returns = torch.from_numpy(advantages + values[:-1])
        return (inputs[:-1], flags[:-1], taken, log_probs, torch.from_numpy(advantages), returns), ended

    def update(x, kept, taken, old_log_probs, advantages, returns, *memory):
        log_probs = actor(x, memory[:2], kept)[0].log_softmax(2)
        ratios = (log_probs.gather(2, taken)[..., 0] - old_log_probs).exp()
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        surrogate = torch.min(ratios * advantages, ratios.clamp(1 - w.CLIP, 1 + w.CLIP) * advantages).mean()
        entropy = -(log_probs.exp() * log_probs).sum() / w.MINIBATCH
        value_loss = nn.functional.mse_loss(critic(x, memory[2:], kept)[0][..., 0], returns)
        adam.zero_grad()
        (w.VF_COEF * value_loss - surrogate - w.ENT_COEF * entropy).backward()
        nn.utils.clip_grad_norm_(parameters, w.MAX_GRAD_NORM, foreach=True)
        adam.step()

    def iterate():
        memory = (*states[actor], *states[critic])
        batch, ended = collect()
        for _ in range(w.EPOCHS):
            for rows in torch.randperm(w.ENVS).chunk(w.MINIBATCHES):
                update(*(column.index_select(1, rows) for column in (*batch, *memory)))
        return sum(ended), len(ended)

    return iterate


if __name__ == "__main__":
    w.run("recurrent_torch", build)
