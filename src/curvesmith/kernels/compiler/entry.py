"""Write the function through which Python calls a kernel.

It checks and unboxes the arguments, runs the kernel without the GIL, and boxes the result. Only
what depends on the kernel's types is written here. The rest is in `support.ll`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core import types as numba_types

types: Any = numba_types  # its stubs leave out most of it

VOID, BIT, INT, LONG = ir.VoidType(), ir.IntType(1), ir.IntType(32), ir.IntType(64)
POINTER = cgutils.voidptr_t
NULL = POINTER(None)
# NumPy's flags.
C_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400


def entry_module(compiled: Any, records: tuple[type, ...]) -> Any:
    """A module that defines `entry(records, arguments)` for what Numba has compiled."""
    context, signature = compiled.target_context, compiled.signature
    entry = Entry(context, records)
    builder = entry.builder

    arguments = entry.unbox_items(entry.arguments, signature.args, NULL)
    blocks = cgutils.alloca_once(builder, POINTER, size=2)  # the head of the ring of blocks
    thread = entry.call(POINTER, "begin_call", blocks)
    status, value = context.call_internal_no_propagate(
        builder, compiled.fndesc, signature, arguments
    )
    entry.call(VOID, "PyEval_RestoreThread", thread)
    with builder.if_then(status.is_error, likely=False):
        entry.call(VOID, "raise", status.excinfoptr)
        builder.ret(entry.call(POINTER, "end_call", blocks, NULL))
    builder.ret(entry.call(POINTER, "end_call", blocks, entry.box(value, signature.return_type)))
    return builder.module


class Entry:
    """The entry function, while it is being written."""

    def __init__(self, context: Any, records: tuple[type, ...]) -> None:
        declared = ir.FunctionType(POINTER, [POINTER, POINTER])
        function = ir.Function(context.create_module("entry"), declared, "entry")
        self.context, self.records = context, records
        self.classes, self.arguments = function.args
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.rows = cgutils.alloca_once_value(self.builder, LONG(-1))

    def call(self, returns: Any, name: str, *values: Any) -> Any:
        """Call a function of `support.ll` or of Python."""
        values = tuple(
            self.builder.bitcast(value, POINTER) if value.type.is_pointer else value
            for value in values
        )
        declared = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, declared, name)
        return self.builder.call(function, values)

    def require(self, test: str, *values: Any) -> None:
        """Refuse the arguments unless they pass a test."""
        with self.builder.if_then(self.builder.not_(self.call(BIT, test, *values)), likely=False):
            self.builder.ret(self.call(POINTER, "refuse"))

    def unbox(self, boxed: Any, of: Any) -> Any:
        if isinstance(of, types.Array):
            return self.unbox_array(boxed, of)
        if isinstance(of, types.BaseTuple):
            items = self.unbox_items(boxed, of.types, self.class_of(of))
            return self.context.make_tuple(self.builder, of, items)
        slot = cgutils.alloca_once(self.builder, self.context.get_value_type(of))
        self.require(f"unbox_{of}", boxed, slot)
        return self.builder.load(slot)

    def unbox_items(self, boxed: Any, items: Any, record: Any) -> list[Any]:
        self.require("is_tuple", boxed, record, LONG(len(items)))
        return [
            self.unbox(self.call(POINTER, "PyTuple_GetItem", boxed, LONG(index)), of)
            for index, of in enumerate(items)
        ]

    def unbox_array(self, boxed: Any, of: Any) -> Any:
        flags = ALIGNED | (C_CONTIGUOUS | WRITEABLE if of.mutable else 0)
        self.require("is_array", boxed, _type_number(of), INT(of.ndim), INT(flags))
        if not of.mutable:
            self.require("has_same_rows", boxed, self.rows)
        array = self.context.make_array(of)(self.context, self.builder)
        self.context.populate_array(
            array,
            data=self.builder.bitcast(self.call(POINTER, "data", boxed), array.data.type),
            shape=[self.call(LONG, "length", boxed, LONG(axis)) for axis in range(of.ndim)],
            strides=[self.call(LONG, "stride", boxed, LONG(axis)) for axis in range(of.ndim)],
            itemsize=np.dtype(str(of.dtype)).itemsize,
            meminfo=None,  # the caller's reference keeps it alive
        )
        return array._getvalue()

    def box(self, value: Any, of: Any) -> Any:
        """A new reference, or null with an exception set."""
        if isinstance(of, types.Array):
            return self.box_array(value, of)
        if isinstance(of, types.BaseTuple):
            values = cgutils.unpack_tuple(self.builder, value, len(of))
            items = [self.box(item, kind) for item, kind in zip(values, of.types, strict=True)]
            slots = self.stack(cgutils.pack_array(self.builder, items, POINTER))
            return self.call(POINTER, "box_tuple", self.class_of(of), slots, LONG(len(items)))
        for kind, wide, function in (
            (types.Boolean, types.boolean, "box_bool"),
            (types.Integer, types.int64, "PyLong_FromLongLong"),
            (types.Float, types.float64, "PyFloat_FromDouble"),
        ):
            if isinstance(of, kind):
                return self.call(
                    POINTER, function, self.context.cast(self.builder, value, of, wide)
                )
        if of == types.none:
            return self.call(POINTER, "box_none")
        raise TypeError(f"A kernel cannot return {of}.")

    def box_array(self, value: Any, of: Any) -> Any:
        array = self.context.make_array(of)(self.context, self.builder, value)
        owner = self.call(POINTER, "owner", array.meminfo, self.arguments)
        layout = INT(of.ndim), self.stack(array.shape), self.stack(array.strides)
        flags = INT(WRITEABLE if of.mutable else 0)
        return self.call(POINTER, "box_array", array.data, _type_number(of), *layout, flags, owner)

    def stack(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    def class_of(self, of: Any) -> Any:
        """The class of a NamedTuple, or null for a plain tuple."""
        if not isinstance(of, types.BaseNamedTuple):
            return NULL
        if of.instance_class not in self.records:
            raise TypeError(f"The kernel returns a {of.instance_class.__name__}: annotate it so.")
        place = LONG(self.records.index(of.instance_class))
        return self.call(POINTER, "PyTuple_GetItem", self.classes, place)


def _type_number(of: Any) -> Any:
    return INT(np.dtype(str(of.dtype)).num)
