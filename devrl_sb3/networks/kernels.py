"""The arithmetic of a small perceptron, compiled.

``weights`` holds each layer's matrix (outputs × inputs) and then its bias, as torch lays them out. A ``tape`` holds the
input and then each layer's output, B rows each, and has room to spare for two inputs.
A mask has a row for each sample, one for all, or none.
"""

import numpy as np

from devrl_sb3.jit import jit

LINEAR, LEAKY_RELU, RELU, TANH, LECUN_TANH = range(5)
VARIANCE_FLOOR = 1e-9

_LEAK = np.float32(0.01)
_ROOT_3 = np.float32(np.sqrt(3))
_ZERO, _ONE = np.float32(0), np.float32(1)
# The moments of a weight with no gradient decay into denormal numbers, on which a processor is many times slower.
_NEGLIGIBLE = np.float32(1e-30)


@jit
def tanh(x: float) -> np.float32:
    """Exact to float32. Unlike the C library's it vectorises, which makes it several times as fast.

    A Padé approximant p / q gives tanh(x / 8), and tanh 2y = 2pq / (p² + q²) doubles the argument three times.
    """
    y = 0.125 * (10.0 if x > 10.0 else -10.0 if x < -10.0 else np.float64(x))
    square = y * y
    p = y * (135135.0 + square * (17325.0 + square * (378.0 + square)))
    q = 135135.0 + square * (62370.0 + square * (3150.0 + square * 28.0))
    for _ in range(3):
        p, q = 2.0 * p * q, p * p + q * q
    return np.float32(p / q)


@jit
def _activate(x: np.ndarray, activation: int) -> None:
    if activation in (LEAKY_RELU, RELU):
        slope = _LEAK if activation == LEAKY_RELU else _ZERO
        for i in range(len(x)):
            x[i] *= _ONE if x[i] > 0 else slope
    elif activation != LINEAR:
        scale = _ROOT_3 if activation == LECUN_TANH else _ONE
        for i in range(len(x)):
            x[i] = scale * tanh(x[i])


@jit
def _through_activation(gradient: np.ndarray, output: np.ndarray, activation: int) -> None:
    if activation in (LEAKY_RELU, RELU):
        slope = _LEAK if activation == LEAKY_RELU else _ZERO
        for i in range(len(output)):
            gradient[i] *= _ONE if output[i] > 0 else slope
    elif activation != LINEAR:
        scale = _ROOT_3 if activation == LECUN_TANH else _ONE
        for i in range(len(output)):
            gradient[i] *= scale - output[i] * output[i] / scale


@jit
def apply_mask(x: np.ndarray, start: int, mask: np.ndarray) -> None:
    for i in range(mask.shape[1] if len(mask) else 0):
        if len(mask) > 1 or mask[0, i] != 1:
            for row in range(len(x)):
                share = mask[row if len(mask) > 1 else 0, i]
                x[row, start + i] = x[row, start + i] * share if share > 0 else _ZERO


@jit
def _read_input(
    x: np.ndarray, observations: np.ndarray, actions: np.ndarray, statistics: np.ndarray, clip: float, spare: np.ndarray
) -> None:
    width, limit = observations.shape[1], np.float32(clip)
    shift, scale = spare[:width], spare[width : 2 * width]
    for i in range(width):
        shift[i] = statistics[0, i] if statistics.size else 0.0
        scale[i] = 1.0 / np.sqrt(statistics[1, i] + VARIANCE_FLOOR) if statistics.size else 1.0
    for row in range(len(x)):
        for i in range(width):
            value = (np.float32(observations[row, i]) - shift[i]) * scale[i]
            x[row, i] = limit if value > limit else -limit if value < -limit else value
        for i in range(x.shape[1] - width):
            x[row, width + i] = actions[row, i]


@jit
def _dense(x: np.ndarray, parameters: np.ndarray, y: np.ndarray, rows: int, inputs: int, outputs: int) -> None:
    """y = x Wᵀ + b, all of them flat."""
    bias = parameters[outputs * inputs :]
    if rows > 1:
        batch = y.reshape(rows, outputs)
        np.dot(x.reshape(rows, inputs), parameters[: outputs * inputs].reshape(outputs, inputs).T, batch)
        for row in range(rows):
            for i in range(outputs):
                batch[row, i] += bias[i]
        return
    # The physics has just pushed BLAS out of the caches, and fetching it again costs more than this.
    for output in range(outputs):
        total, start = bias[output], np.uintp(output * inputs)
        for i in range(np.uintp(inputs)):
            total += parameters[start + i] * x[i]
        y[output] = total


@jit
def _weight_gradient(x: np.ndarray, dy: np.ndarray, gradient: np.ndarray, rows: int, inputs: int, outputs: int) -> None:
    """∂W = dyᵀ x, and ∂b is the sum of dy's rows."""
    bias = gradient[outputs * inputs :]
    if rows > 1:
        batch = dy.reshape(rows, outputs)
        np.dot(batch.T, x.reshape(rows, inputs), gradient[: outputs * inputs].reshape(outputs, inputs))
        bias[:] = 0
        for row in range(rows):
            for i in range(outputs):
                bias[i] += batch[row, i]
        return
    for output in range(outputs):
        bias[output] = factor = dy[output]
        start = np.uintp(output * inputs)
        for i in range(np.uintp(inputs)):
            gradient[start + i] = factor * x[i]


@jit
def _input_gradient(
    dy: np.ndarray, parameters: np.ndarray, dx: np.ndarray, rows: int, inputs: int, outputs: int
) -> None:
    """dx = dy W."""
    if rows > 1:
        matrix = parameters[: outputs * inputs].reshape(outputs, inputs)
        np.dot(dy.reshape(rows, outputs), matrix, dx.reshape(rows, inputs))
        return
    dx[:] = 0
    for output in range(outputs):
        factor, start = dy[output], np.uintp(output * inputs)
        for i in range(np.uintp(inputs)):
            dx[i] += factor * parameters[start + i]


@jit
def forward(
    weights: np.ndarray,
    layers: np.ndarray,
    tape: np.ndarray,
    observations: np.ndarray,
    actions: np.ndarray,
    statistics: np.ndarray,
    clip: float,
    sensor_mask: np.ndarray,
    motor_mask: np.ndarray,
    neutral: np.ndarray,
) -> np.ndarray:
    """The output. Each row of ``layers`` is (inputs, outputs, activation); only an actor has a ``neutral``."""
    rows, width = observations.shape
    if layers[0, 0] != width + actions.shape[1] or (actions.size and len(actions) != rows):
        raise ValueError("the observations and actions don't fit this network")
    start, end, offset = 0, rows * layers[0, 0], 0
    x = tape[:end].reshape(rows, layers[0, 0])
    _read_input(x, observations, actions, statistics, clip, tape[end:])
    apply_mask(x, 0, sensor_mask)
    if actions.size:
        apply_mask(x, width, motor_mask)
    for layer in range(len(layers)):
        inputs, outputs, activation = layers[layer, 0], layers[layer, 1], layers[layer, 2]
        size, y = outputs * (inputs + 1), tape[end : end + rows * outputs]
        _dense(tape[start:end], weights[offset : offset + size], y, rows, inputs, outputs)
        _activate(y, activation)
        start, end, offset = end, end + rows * outputs, offset + size
    output = tape[start:end].copy().reshape(rows, layers[-1, 1])
    if len(neutral) and len(motor_mask):
        apply_mask(output, 0, motor_mask)
        for row in range(rows):
            for i in range(len(neutral)):
                output[row, i] += (_ONE - motor_mask[row if len(motor_mask) > 1 else 0, i]) * neutral[i]
    return output


@jit
def backward(
    weights: np.ndarray,
    layers: np.ndarray,
    tape: np.ndarray,
    adjoints: np.ndarray,
    rows: int,
    output_gradient: np.ndarray,
    output_mask: np.ndarray,
    gradient: np.ndarray,
) -> bool:
    """Back-propagate through ``tape`` into ``adjoints``, which has its layout. False if the result is not finite.

    It fills ``gradient``, which has the layout of ``weights``. If that is empty, it goes on to the input instead.
    """
    outputs = layers[-1, 1]
    if len(output_gradient) != rows * outputs:
        raise ValueError("the gradient doesn't fit the latest call's output")
    end, offset = rows * (layers[0, 0] + layers[:, 1].sum()), len(weights)
    last = adjoints[end - rows * outputs : end]
    for i in range(len(last)):
        last[i] = output_gradient[i]
    if len(output_mask):
        apply_mask(last.reshape(rows, outputs), 0, output_mask)
    for layer in range(len(layers) - 1, -1, -1):
        inputs, outputs, activation = layers[layer, 0], layers[layer, 1], layers[layer, 2]
        start, size = end - rows * outputs, outputs * (inputs + 1)
        before, dy, offset = start - rows * inputs, adjoints[start:end], offset - size
        _through_activation(dy, tape[start:end], activation)
        if len(gradient):
            _weight_gradient(tape[before:start], dy, gradient[offset : offset + size], rows, inputs, outputs)
        if layer > 0 or len(gradient) == 0:
            _input_gradient(dy, weights[offset : offset + size], adjoints[before:start], rows, inputs, outputs)
        end = start
    squares = _ZERO
    for i in range(len(gradient)):
        squares += gradient[i] * gradient[i]
    return bool(np.isfinite(squares))


@jit
def adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    state: np.ndarray,
    steps: np.ndarray,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> None:
    """One step of ``torch.optim.Adam``. The rows of ``state`` are its first and second moments."""
    steps += 1
    step_size = np.float32(rate / (1.0 - beta1 ** np.float64(steps[0])))
    correction = np.float32(1.0 / np.sqrt(1.0 - beta2 ** np.float64(steps[0])))
    keep1, take1, keep2, take2 = np.float32(beta1), np.float32(1 - beta1), np.float32(beta2), np.float32(1 - beta2)
    floor, first, second = np.float32(epsilon), state[0], state[1]
    for i in range(len(weights)):
        mean = keep1 * first[i] + take1 * gradient[i]
        square = keep2 * second[i] + take2 * gradient[i] * gradient[i]
        first[i] = mean if abs(mean) > _NEGLIGIBLE else _ZERO
        second[i] = square if square > _NEGLIGIBLE else _ZERO
        weights[i] -= step_size * mean / (np.sqrt(square) * correction + floor)


@jit
def sgd(weights: np.ndarray, gradient: np.ndarray, rate: float) -> None:
    for i in range(len(weights)):
        weights[i] -= np.float32(rate) * gradient[i]


@jit
def rprop(
    weights: np.ndarray,
    gradient: np.ndarray,
    state: np.ndarray,
    steps: np.ndarray,
    shrink: float,
    grow: float,
    smallest: float,
    largest: float,
) -> None:
    """One step of ``torch.optim.Rprop``. The rows of ``state`` are the previous gradient and the step size."""
    steps += 1
    previous, size = state[0], state[1]
    for i in range(len(weights)):
        agreement = gradient[i] * previous[i]
        factor = np.float32(grow if agreement > 0 else shrink if agreement < 0 else 1.0)
        size[i] = min(max(size[i] * factor, np.float32(smallest)), np.float32(largest))
        previous[i] = _ZERO if agreement < 0 else gradient[i]
        weights[i] -= np.sign(previous[i]) * size[i]


@jit
def polyak_update(target: np.ndarray, source: np.ndarray, tau: float) -> None:
    share = np.float32(tau)
    for i in range(len(target)):
        target[i] += share * (source[i] - target[i])


@jit
def update_statistics(statistics: np.ndarray, rows: np.ndarray, decay: float) -> bool:
    """Pool a batch into the running mean and variance, debiased. False, and no change, if it is not finite."""
    count, width = rows.shape
    means, squares = np.zeros(width), np.zeros(width)
    for row in range(count):
        for i in range(width):
            means[i] += np.float64(np.float32(rows[row, i]))
    if not np.isfinite(means.sum()):
        return False
    means /= count
    for row in range(count):
        for i in range(width):
            squares[i] += (np.float64(np.float32(rows[row, i])) - means[i]) ** 2
    for i in range(width):
        statistics[2, i] = decay * statistics[2, i] + 1.0
        share, gap = 1.0 / statistics[2, i], means[i] - statistics[0, i]
        statistics[0, i] += share * gap
        statistics[1, i] = (1.0 - share) * (statistics[1, i] + share * gap * gap) + share * squares[i] / count
    return True
