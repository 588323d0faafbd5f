"""Times PyTorch on the layers of layers_bench.lua, forward and backward, on one thread."""

import sys
import time

import torch
import workload  # noqa: F401  first: sets the thread limits

REPEATS = 15


def milliseconds(forward, parameters, shape):
    """The quickest of some passes, with gradients for the input too."""
    x = torch.randn(shape, requires_grad=True)
    gradient = torch.randn(forward(x).shape)
    times = []
    for _ in range(REPEATS):
        for each in [x, *parameters]:
            each.grad = None
        started = time.process_time()
        forward(x).backward(gradient)
        times.append(time.process_time() - started)
    return 1000 * min(times)


def main():
    torch.set_num_threads(1)
    shape = [int(size) for size in sys.argv[2:]]
    if sys.argv[1] == "attention":
        layer = torch.nn.MultiheadAttention(shape[2], 4, batch_first=True)
        print(milliseconds(lambda x: layer(x, x, x, need_weights=False)[0], list(layer.parameters()), shape))
    else:
        layer = torch.nn.Conv2d(shape[1], 32, 3, padding=1)
        print(milliseconds(layer, list(layer.parameters()), shape))


if __name__ == "__main__":
    main()
