"""The arithmetic of a small perceptron, compiled.

``weights`` holds each layer's matrix (outputs × inputs) and then its bias, as torch lays them out. A ``tape`` holds the
input and then each layer's output, B rows each, then spare room, and then what layer normalisation keeps.
A mask has a row for each sample, one for all, or none.
"""

from typing import Any

import numpy as np

from devrl_sb3.jit import inner_loop, jit, jit_in_place
from devrl_sb3.maths.hardware import BLOCK, transpose_block
from devrl_sb3.networks.blas import FIRST, NEITHER, SECOND, matmul

LINEAR, LEAKY_RELU, RELU, TANH, LECUN_TANH = range(5)
VARIANCE_FLOOR, LAYER_VARIANCE_FLOOR = 1e-9, 1e-5

_LEAK = np.float32(0.01)
_ROOT_3 = np.float32(np.sqrt(3))
_ZERO, _ONE = np.float32(0), np.float32(1)
# OpenBLAS has quicker kernels for products of up to this many multiplications, if the second factor is not transposed.
_SMALL_PRODUCT, _SMALL_MATRIX = 1_000_000, 32_768
# A loop along one short row is mostly its remainder. This many rows of any length fill whole vector registers.
_TILE = 16


@inner_loop
def _units(layers: np.ndarray) -> int:
    units = layers[0, 0]
    for layer in range(len(layers)):
        units += layers[layer, 1]
    return units


@inner_loop
def _end_of_spare(layers: np.ndarray, rows: int) -> int:
    return (rows + 2 * _TILE) * _units(layers) + _SMALL_MATRIX


@inner_loop
def tape_size(layers: np.ndarray, rows: int) -> int:
    size = _end_of_spare(layers, rows)
    for layer in range(len(layers)):
        size += layers[layer, 3] * rows * (layers[layer, 1] + 1)
    return size


@inner_loop
def _rows_at_once(rows: int, weights: int) -> int:
    return _SMALL_PRODUCT // weights if weights <= _SMALL_MATRIX else rows


@inner_loop
def _repeat_start(x: np.ndarray, period: int, size: int) -> None:
    """Fill ``x[:size]`` with copies of ``x[:period]``."""
    while period < size:
        source, target = x[:period], x[period : min(2 * period, size)]
        for i in range(len(target)):
            target[i] = source[i]
        period *= 2


@jit_in_place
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


@jit_in_place
def _activate(x: np.ndarray, activation: int) -> None:
    if activation in (LEAKY_RELU, RELU):
        slope = _LEAK if activation == LEAKY_RELU else _ZERO
        for i in range(len(x)):
            x[i] *= _ONE if x[i] > 0 else slope
    elif activation != LINEAR:
        scale = _ROOT_3 if activation == LECUN_TANH else _ONE
        for i in range(len(x)):
            x[i] = scale * tanh(x[i])


@inner_loop
def _through_activation(gradient: np.ndarray, output: np.ndarray, activation: int) -> None:
    if activation in (LEAKY_RELU, RELU):
        slope = _LEAK if activation == LEAKY_RELU else _ZERO
        for i in range(len(output)):
            gradient[i] *= _ONE if output[i] > 0 else slope
    elif activation != LINEAR:
        scale = _ROOT_3 if activation == LECUN_TANH else _ONE
        for i in range(len(output)):
            gradient[i] *= scale - output[i] * output[i] / scale


@inner_loop
def _normalize_rows(x: np.ndarray, width: Any, kept: np.ndarray) -> None:
    """In place, each to a mean of 0 and a variance of 1. ``kept`` gets the result, and then each row's factor."""
    factors, share = kept[len(x) :], _ONE / np.float32(width)
    rows = np.uintp(len(factors))
    # A loop over the rows for each stage, so that the processor works on several rows at once.
    for row in range(rows):
        total = _ZERO
        for i in range(width):
            total += x[row * width + i]
        factors[row] = total * share
    for row in range(rows):
        mean, squares = factors[row], _ZERO
        for i in range(width):
            kept[row * width + i] = centred = x[row * width + i] - mean
            squares += centred * centred
        factors[row] = squares
    for row in range(rows):
        factors[row] = _ONE / np.sqrt(factors[row] * share + np.float32(LAYER_VARIANCE_FLOOR))
    for row in range(rows):
        factor = factors[row]
        for i in range(width):
            x[row * width + i] = kept[row * width + i] = kept[row * width + i] * factor


@inner_loop
def _through_normalization(gradient: np.ndarray, width: Any, kept: np.ndarray) -> None:
    factors, share = kept[len(gradient) :], _ONE / np.float32(width)
    for row in range(np.uintp(len(factors))):
        start, total, along = row * width, _ZERO, _ZERO
        for i in range(width):
            total += gradient[start + i]
            along += gradient[start + i] * kept[start + i]
        mean, slope, factor = total * share, along * share, factors[row]
        for i in range(width):
            gradient[start + i] = factor * (gradient[start + i] - mean - slope * kept[start + i])


@inner_loop
def apply_mask(x: np.ndarray, width: int, start: int | np.intp, mask: np.ndarray) -> None:
    """To the columns from ``start`` on, of a flat matrix."""
    rows = len(x) // width
    for i in range(mask.shape[1] if len(mask) == 1 else 0):
        share = mask[0, i]
        if share != 1:
            for row in range(rows):
                x[row * width + start + i] = x[row * width + start + i] * share if share > 0 else _ZERO
    for row in range(rows if len(mask) > 1 else 0):
        part, shares = x[row * width + start :], mask[row]
        for i in range(len(shares)):
            part[i] = part[i] * shares[i] if shares[i] > 0 else _ZERO


@inner_loop
def _read_input(
    x: np.ndarray, observations: np.ndarray, actions: np.ndarray, statistics: np.ndarray, clip: float, spare: np.ndarray
) -> None:
    (rows, width), limit = observations.shape, np.float32(clip)
    inputs = width + actions.shape[1]
    shift, scale = spare[:width], spare[width : 2 * width]
    for i in range(width):
        shift[i] = statistics[0, i] if statistics.size else 0.0
        scale[i] = 1.0 / np.sqrt(statistics[1, i] + VARIANCE_FLOOR) if statistics.size else 1.0
    for row in range(rows):
        target = x[row * inputs :]
        for i in range(width):
            value = (observations[row, i] - shift[i]) * scale[i]
            target[i] = limit if value > limit else -limit if value < -limit else value
        for i in range(inputs - width):
            target[np.uintp(width + i)] = actions[row, i]


@inner_loop
def _dense_row(x: np.ndarray, parameters: np.ndarray, y: np.ndarray, inputs: Any, outputs: Any) -> None:
    """Four outputs at once, since a loop this short is mostly its start and its end. The last may be repeated."""
    one, last, bias = np.uintp(1), outputs - np.uintp(1), parameters[outputs * inputs :]
    for a in range(np.uintp(0), outputs, np.uintp(4)):
        b = min(a + one, last)
        c = min(b + one, last)
        d = min(c + one, last)
        first, second, third, fourth = bias[a], bias[b], bias[c], bias[d]
        for i in range(inputs):
            first += parameters[a * inputs + i] * x[i]
            second += parameters[b * inputs + i] * x[i]
            third += parameters[c * inputs + i] * x[i]
            fourth += parameters[d * inputs + i] * x[i]
        y[a], y[b], y[c], y[d] = first, second, third, fourth


@inner_loop
def _transpose(source: np.ndarray, target: np.ndarray, rows: int, columns: int) -> None:
    if min(rows, columns) < BLOCK:
        for column in range(columns):
            for row in range(rows):
                target[np.uintp(column * rows + row)] = source[np.uintp(row * columns + column)]
        return
    for top in range(0, rows, BLOCK):
        for left in range(0, columns, BLOCK):
            row, column = min(top, rows - BLOCK), min(left, columns - BLOCK)  # The last blocks overlap others.
            transpose_block(source[row * columns + column :], columns, target[column * rows + row :], rows)


@inner_loop
def _product(x: np.ndarray, matrix: np.ndarray, y: np.ndarray, rows: int, width: int, wide: int, order: int) -> None:
    """y = x M, from rows of ``width`` to rows of ``wide``."""
    block = _rows_at_once(rows, width * wide)
    for first in range(0, rows, block):
        matmul(x[first * width :], matrix, y[first * wide :], min(block, rows - first), width, wide, order, False)


@inner_loop
def _dense(
    x: np.ndarray, parameters: np.ndarray, y: np.ndarray, rows: int, inputs: int, outputs: int, spare: np.ndarray
) -> None:
    """y = x Wᵀ + b, all of them flat."""
    size = outputs * inputs
    bias = parameters[size:]
    if rows == 1:  # The physics has just pushed BLAS out of the caches, and fetching it again costs more than this.
        _dense_row(x, parameters, y, np.uintp(inputs), np.uintp(outputs))
        return
    tile, matrix, transposed = spare[: min(rows, _TILE) * outputs], parameters, SECOND
    for i in range(outputs):
        tile[i] = bias[i]
    _repeat_start(tile, outputs, len(tile))
    if outputs > 1 and size <= _SMALL_MATRIX and rows >= _TILE:
        matrix, transposed = spare[len(tile) :], NEITHER
        _transpose(parameters, matrix, outputs, inputs)
    _product(x, matrix, y, rows, inputs, outputs, transposed)
    for first in range(0, len(y), len(tile)):
        part = y[first : first + len(tile)]
        for i in range(len(part)):
            part[i] += tile[i]


@inner_loop
def _weight_gradient(
    x: np.ndarray, dy: np.ndarray, gradient: np.ndarray, rows: int, inputs: int, outputs: int, spare: np.ndarray
) -> None:
    """∂W = dyᵀ x, and ∂b is the sum of dy's rows."""
    bias = gradient[outputs * inputs :]
    if rows == 1:
        for output in range(outputs):
            bias[output] = factor = dy[output]
            start = np.uintp(output * inputs)
            for i in range(np.uintp(inputs)):
                gradient[start + i] = factor * x[i]
        return
    block = _rows_at_once(rows, outputs * inputs)
    for first in range(0, rows, block):
        matmul(
            dy[first * outputs :],
            x[first * inputs :],
            gradient,
            outputs,
            min(block, rows - first),
            inputs,
            FIRST,
            first > 0,
        )
    tile = spare[: min(rows, _TILE) * outputs]
    _sum_pieces(dy, tile)
    _sum_pieces(tile, bias)


@inner_loop
def _sum_pieces(x: np.ndarray, total: np.ndarray) -> None:
    """Of the length of ``total``."""
    for i in range(len(total)):
        total[i] = x[i]
    for first in range(len(total), len(x), len(total)):
        part = x[first : first + len(total)]
        for i in range(len(part)):
            total[i] += part[i]


@inner_loop
def _input_gradient(
    dy: np.ndarray, parameters: np.ndarray, dx: np.ndarray, rows: int, inputs: int, outputs: int
) -> None:
    """dx = dy W."""
    if rows == 1:
        for i in range(inputs):
            dx[i] = 0
        for output in range(outputs):
            factor, start = dy[output], np.uintp(output * inputs)
            for i in range(np.uintp(inputs)):
                dx[i] += factor * parameters[start + i]
        return
    _product(dy, parameters, dx, rows, outputs, inputs, NEITHER)


@inner_loop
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
    output: np.ndarray,
) -> None:
    """Into the flat ``output``. An actor has a ``neutral``.

    Each row of ``layers`` holds its inputs, its outputs, its activation, and whether it normalises before that.
    """
    rows, width = observations.shape
    if layers[0, 0] != width + actions.shape[1] or (actions.size and len(actions) != rows):
        raise ValueError("the observations and actions don't fit this network")
    start, end, offset, kept = 0, rows * layers[0, 0], 0, _end_of_spare(layers, rows)
    x, spare = tape[:end], tape[rows * _units(layers) :]
    _read_input(x, observations, actions, statistics, clip, spare)
    apply_mask(x, layers[0, 0], np.intp(0), sensor_mask)
    if actions.size:
        apply_mask(x, layers[0, 0], width, motor_mask)
    for layer in range(len(layers)):
        inputs, outputs, activation = layers[layer, 0], layers[layer, 1], layers[layer, 2]
        size, y = outputs * (inputs + 1), tape[end : end + rows * outputs]
        _dense(tape[start:end], weights[offset : offset + size], y, rows, inputs, outputs, spare)
        if layers[layer, 3]:
            _normalize_rows(y, np.uintp(outputs), tape[kept : kept + len(y) + rows])
            kept += len(y) + rows
        _activate(y, activation)
        start, end, offset = end, end + rows * outputs, offset + size
    last = tape[start:end]
    for i in range(len(last)):
        output[i] = last[i]
    if len(neutral) and len(motor_mask):
        apply_mask(output, len(neutral), np.intp(0), motor_mask)
        for row in range(rows):
            for i in range(len(neutral)):
                output[row * len(neutral) + i] += (_ONE - motor_mask[row if len(motor_mask) > 1 else 0, i]) * neutral[i]


@inner_loop
def backward(
    weights: np.ndarray,
    layers: np.ndarray,
    tape: np.ndarray,
    adjoints: np.ndarray,
    rows: int,
    output_gradient: np.ndarray,
    output_mask: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Back-propagate through ``tape`` into ``adjoints``, which has its layout. Returns the gradient's norm.

    It fills ``gradient``, which has the layout of ``weights``. If that is empty, it goes on to the input instead.
    """
    outputs = layers[-1, 1]
    if len(output_gradient) != rows * outputs:
        raise ValueError("the gradient doesn't fit the latest call's output")
    end, offset, kept = rows * _units(layers), len(weights), tape_size(layers, rows)
    last, spare = adjoints[end - rows * outputs : end], tape[end:]
    for i in range(len(last)):
        last[i] = output_gradient[i]
    apply_mask(last, outputs, np.intp(0), output_mask)
    for layer in range(len(layers) - 1, -1, -1):
        inputs, outputs, activation = layers[layer, 0], layers[layer, 1], layers[layer, 2]
        start, size = end - rows * outputs, outputs * (inputs + 1)
        before, dy, offset = start - rows * inputs, adjoints[start:end], offset - size
        _through_activation(dy, tape[start:end], activation)
        if layers[layer, 3]:
            kept -= len(dy) + rows
            _through_normalization(dy, np.uintp(outputs), tape[kept : kept + len(dy) + rows])
        if len(gradient):
            _weight_gradient(tape[before:start], dy, gradient[offset : offset + size], rows, inputs, outputs, spare)
        if layer > 0 or len(gradient) == 0:
            _input_gradient(dy, weights[offset : offset + size], adjoints[before:start], rows, inputs, outputs)
        end = start
    squares = _ZERO
    for i in range(len(gradient)):
        squares += gradient[i] * gradient[i]
    return np.sqrt(np.float64(squares))


@jit
def update_statistics(statistics: np.ndarray, rows: np.ndarray, decay: float) -> bool:
    """Pool a batch into the running mean and variance, debiased. False, and no change, if it is not finite."""
    count, width = rows.shape
    means, squares = np.zeros(width), np.zeros(width)
    for row in range(count):
        for i in range(width):
            means[i] += np.float64(np.float32(rows[row, i]))
    for i in range(width):
        if not np.isfinite(means[i]):
            return False
        means[i] /= count
    for row in range(count):
        for i in range(width):
            squares[i] += (np.float64(np.float32(rows[row, i])) - means[i]) ** 2
    for i in range(width):
        statistics[2, i] = decay * statistics[2, i] + 1.0
        share, gap = 1.0 / statistics[2, i], means[i] - statistics[0, i]
        statistics[0, i] += share * gap
        statistics[1, i] = (1.0 - share) * (statistics[1, i] + share * gap * gap) + share * squares[i] / count
    return True
