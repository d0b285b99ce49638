"""The SIMD routines against NumPy and SciPy, and the kernels compiled for both register widths."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit
from scipy.special import expit

from wordcues.core import simd
from wordcues.core.simd import VECTOR_WIDTH
from wordcues.learners import gru

# It prints a hash of the kernels' results for the register width in its first argument.
KERNEL_HASH_SCRIPT = """
import hashlib
import sys

import numpy as np

from wordcues.core import simd

simd.REGISTER_WIDTH = int(sys.argv[1])  # must precede the import of the kernels
from wordcues.learners import gru, srn

rng = np.random.default_rng(0)
digest = hashlib.sha256()
for hidden, word_count in [(5, 3), (50, 20), (100, 101), (130, 7)]:
    inputs, error_weights = rng.integers(0, 2, (2, 12, 9)).astype(float)
    task = srn.Task(inputs, error_weights, word_count, offsets=(1, -1))
    network = srn.create_network(task, srn.SRNConfig(hidden=hidden, weight_range=0.5), rng)
    steps = srn.Steps(rng.integers(0, 12, 99), rng.integers(-1, word_count, (99, 3)))
    network = srn.train_network(network, [steps], learning_rate=0.1)
    digest.update(network.hidden_weights.tobytes() + network.output_weights.tobytes())
rows, matrix, total = (rng.random(shape, np.float32) for shape in [(7, 9), (9, 48), (7, 48)])
gru._add_product(rows, gru._pack_matrix(matrix), total)
digest.update(total.tobytes())
print(digest.hexdigest())
"""


def test_sigmoid_is_within_1e_6_of_scipy():
    @njit
    def apply_sigmoid(values):
        for start in range(0, len(values), VECTOR_WIDTH):
            vector = simd.load_block(values, start, VECTOR_WIDTH)
            simd.store_vector(values, start, simd.compute_sigmoid(vector))

    extremes = [-1e30, 1e30, -np.inf, np.inf]
    values = np.append(np.linspace(-30, 30, 2**16 - len(extremes)), extremes).astype(np.float32)
    expected = expit(values.astype(float))
    apply_sigmoid(values)
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_add_product_matches_numpy_and_stays_within_its_output_rows(seed):
    rng = np.random.default_rng(seed)
    row_count, inner_size, vector_count = rng.integers(1, [20, 70, 6])
    rows = rng.random((row_count, inner_size), np.float32)
    matrix = rng.random((inner_size, vector_count * VECTOR_WIDTH), np.float32)
    total = np.ones((row_count + 1, matrix.shape[1]), np.float32)
    gru._add_product(rows, gru._pack_matrix(matrix), total[:-1])
    np.testing.assert_allclose(total[:-1], 1 + rows @ matrix, rtol=1e-5)
    assert (total[-1] == 1).all()


def test_avx2_and_avx512_block_sizes_give_identical_weights(tmp_path):
    def hash_kernel_results(register_width):
        command = [sys.executable, "-c", KERNEL_HASH_SCRIPT, str(register_width)]
        environment = dict(os.environ)
        if register_width != simd.REGISTER_WIDTH:  # keep this build out of the library's cache
            environment["NUMBA_CACHE_DIR"] = str(tmp_path)
        return subprocess.check_output(command, env=environment)

    assert hash_kernel_results(8) == hash_kernel_results(16)
