"""What passes between Python and native code, and what is stopped on the way."""

import gc
import pickle
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import kernel_probes as probes
import numpy as np
import pytest
from kernel_probes import Inner, Outer, count_up, echo, halves

from curvesmith.kernels import loader, targets

COUNTS, TABLE = np.arange(3), np.arange(6.0).reshape(2, 3)
INNER = Inner(COUNTS, True)
OUTER = Outer(INNER, (0.5, -7), TABLE)
X, Y = np.arange(8.0).reshape(2, 4), np.arange(4.0)


def test_nested_arguments_and_results_keep_their_values_and_types():
    outer, x, y, nothing = echo(OUTER, X, Y)
    assert (type(outer), type(outer.inner), nothing) == (Outer, Inner, None)
    scalars = (outer.inner.flag, *outer.pair)
    assert [(value, type(value)) for value in scalars] == [(True, bool), (0.5, float), (-7, int)]
    for found, given in ((outer.inner.counts, COUNTS), (outer.table, TABLE), (x, X), (y, Y)):
        np.testing.assert_array_equal(found, given, strict=True)


def test_numpys_scalars_will_do_and_an_integer_for_a_float():
    outer = echo(Outer(Inner(COUNTS, np.False_), (3, np.int32(4)), TABLE), X, Y)[0]
    assert (outer.inner.flag, outer.pair) == (False, (3.0, 4))


@pytest.mark.parametrize(
    "y", [np.arange(8.0)[::-2], np.broadcast_to(1.5, 4), np.frombuffer(Y.tobytes()), X[1]]
)
def test_data_are_read_where_they_lie(y):
    _, x, same, _ = echo(OUTER, np.asfortranarray(X), y)
    assert (x.tolist(), same.tolist()) == (X.tolist(), y.tolist())
    assert np.shares_memory(same, y)
    assert not same.flags.writeable


def test_unaligned_and_unpickled_arrays_will_do():
    unaligned = np.frombuffer(b"?" + Y.tobytes(), offset=1)
    outer, _, y, _ = echo(pickle.loads(pickle.dumps(OUTER)), X, unaligned)
    assert (outer.table.tolist(), y.tolist()) == (TABLE.tolist(), Y.tolist())


def test_a_kernel_writes_in_place_but_never_to_read_only_memory():
    counts = np.arange(3)
    count_up(counts)
    assert counts.tolist() == [1, 2, 3]
    frozen = np.frombuffer(counts.tobytes(), np.int64)
    count_up(frozen)
    assert frozen.tolist() == [1, 2, 3]
    assert echo(OUTER._replace(inner=Inner(frozen, True)), X, Y)[0].inner.counts[2] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((OUTER, X), "echo takes 3 values, not 2"),
        ((OUTER, X, Y, Y), "echo takes 3 values, not 4"),
        ((tuple(OUTER), X, Y), "echo.outer must be Outer, not tuple"),
        ((OUTER, Y, Y), "echo.x must be a 2-D array of float64, not a 1-D"),
        ((OUTER, X, [0.0] * 4), "echo.y must be a 1-D array of float64, not list"),
        ((OUTER, X, None), "not NoneType"),
        ((OUTER, X, Y.astype(np.float32)), "array of float32"),
        ((OUTER, X, Y.astype(np.int64)), "array of int64"),
        ((OUTER, X, Y.astype(Y.dtype.newbyteorder())), "array of >f8"),
        ((OUTER._replace(table=TABLE.T), X, Y), "echo.outer.table must be a 2-D C-contiguous"),
        ((OUTER._replace(pair=(0.5,)), X, Y), "echo.outer.pair takes 2 values, not 1"),
        ((OUTER._replace(pair=("1", 1)), X, Y), "echo.outer.pair.0 must be float, not str"),
        ((OUTER._replace(pair=(0.5, 1.5)), X, Y), "echo.outer.pair.1 must be int, not float"),
        ((OUTER._replace(inner=Inner(COUNTS, 2)), X, Y), "echo.outer.inner.flag must be bool"),
    ],
)
def test_a_wrong_type_is_named(arguments, message):
    with pytest.raises(TypeError, match=message):
        echo(*arguments)


def test_the_data_of_a_call_have_one_number_of_rows():
    with pytest.raises(ValueError, match=r"'echo\.x': 4, 'echo\.y': 3"):
        echo(OUTER, X, Y[:3])
    with pytest.raises(ValueError, match=r"'echo\.x': 0, 'echo\.y': 4"):
        echo(OUTER, X[:, :0], Y)
    assert echo(OUTER, X, Y[:0])[2].shape == (0,)


def test_an_integer_is_never_cut_short():
    with pytest.raises(OverflowError):
        halves(2**64 + 2, 0)


def test_a_result_keeps_its_memory_alive_and_no_longer():
    first, second, _ = halves(4, 1)
    del first
    for _ in range(10):
        halves(4, 1)[1][:] = -1  # would land on the same memory if it had been freed
    assert second.tolist() == [2.0, 3.0]

    y = Y.copy()
    view, given = echo(OUTER, X, y)[2], weakref.ref(y)
    del y
    assert given() is not None
    del view
    assert given() is None


def test_a_kernel_may_raise():
    with pytest.raises(ValueError, match="an odd size"):
        halves(3, 1)
    with pytest.raises(MemoryError):
        halves(4, 2**59)


def call_in_every_way():
    halves(100, 100)
    echo(OUTER, X, Y)
    for arguments in ((101, 100), (100, 2**59), (100, None)):
        try:
            halves(*arguments)
        except (ValueError, MemoryError, TypeError):
            continue


def test_no_call_leaks_memory_or_references():
    def measure(calls):
        for _ in range(calls):
            call_in_every_way()
        gc.collect()
        shared = (OUTER, INNER, COUNTS, X, Y, Outer, Inner, X.dtype, COUNTS.dtype)
        return tracemalloc.get_traced_memory()[0], list(map(sys.getrefcount, shared))

    call_in_every_way()
    tracemalloc.start()
    try:
        (before, references), (after, references_after) = measure(100), measure(10_000)
        kept = halves(10**6, 0)
        with_result = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert with_result - after >= 2 * kept[0].nbytes  # so a kernel's blocks are being watched
    assert after - before < 16 * 10_000  # less than the smallest object for each round
    assert references_after == references


def test_threads_keep_their_blocks_apart():
    def last_values(size):
        return {halves(size, size)[1][-1] for _ in range(3000)}

    sizes = [2000, 4000, 6000, 8000]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(last_values, sizes)) == [{size - 1} for size in sizes]


def test_python_runs_while_a_kernel_does():
    flags = np.zeros(2, np.int64)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    other = threading.Thread(target=answer, daemon=True)
    other.start()
    assert probes.wait_for_answer(flags)
    other.join()


def test_llvmlite_loads_kernels_where_they_are_not_linked(monkeypatch, tmp_path):
    from curvesmith.kernels.compiler import translate

    monkeypatch.setattr(targets, "IS_LINKED", False)
    monkeypatch.setattr(loader, "native_file", lambda *_: tmp_path / "halves.o")
    code = translate.machine_code(translate.translate(halves.source), targets.TARGETS[-1])
    (tmp_path / "halves.o").write_bytes(code)
    native = loader.load(halves.source)
    assert native(4, 1)[1].tolist() == [2.0, 3.0]
    with pytest.raises(MemoryError):
        native(4, 2**59)
