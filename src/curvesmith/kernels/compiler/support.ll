; What every kernel is linked with: the glue to Python and NumPy, and an allocator that stands in
; for Numba's runtime. It keeps to Python's stable ABI (but for the raw allocator, which joined it
; in 3.13) and to the ABI of NumPy 2, so one build serves every version of both.

%Object = type { i64, ptr }                                     ; references, type
%Array = type { %Object, ptr, i32, ptr, ptr, ptr, ptr, i32 }    ; data, ndim, shape, strides,
                                                                ; base, dtype, flags
declare ptr @entry(ptr, ptr)

declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare ptr @PyCFunction_NewEx(ptr, ptr, ptr)
declare ptr @PyCapsule_GetPointer(ptr, ptr)
declare ptr @PyCapsule_New(ptr, ptr, ptr)
declare void @PyErr_Clear()
declare ptr @PyErr_Occurred()
declare ptr @PyEval_SaveThread()
declare double @PyFloat_AsDouble(ptr)
declare i64 @PyLong_AsLongLong(ptr)
declare void @PyMem_RawFree(ptr)
declare ptr @PyMem_RawMalloc(i64)
declare ptr @PyObject_CallFunctionObjArgs(ptr, ...)
declare ptr @PyObject_CallObject(ptr, ptr)
declare i32 @PyObject_IsTrue(ptr)
declare ptr @PyThread_tss_get(ptr)
declare i32 @PyThread_tss_set(ptr, ptr)
declare ptr @PyTuple_New(i64)
declare i32 @PyTuple_SetItem(ptr, i64, ptr)
declare i64 @PyTuple_Size(ptr)
declare i32 @PyType_IsSubtype(ptr, ptr)
declare void @Py_DecRef(ptr)
declare void @Py_IncRef(ptr)

@PyBool_Type = external global %Object
@PyTuple_Type = external global %Object
@_Py_FalseStruct = external global %Object
@_Py_NoneStruct = external global %Object
@_Py_NotImplementedStruct = external global %Object
@_Py_TrueStruct = external global %Object


; Loading

@name = constant [7 x i8] c"kernel\00"
@method = global { ptr, ptr, i32, ptr } { ptr @name, ptr @entry, i32 1, ptr null }  ; METH_VARARGS
@numpy_table = global ptr null
@raiser = global ptr null
@thread_key = global ptr null

define ptr @new_function(ptr %records, ptr %numpy_capsule, ptr %raiser, ptr %thread_key) {
  %table = call ptr @PyCapsule_GetPointer(ptr %numpy_capsule, ptr null)
  store ptr %table, ptr @numpy_table
  call void @Py_IncRef(ptr %raiser)
  store ptr %raiser, ptr @raiser
  store ptr %thread_key, ptr @thread_key
  %function = call ptr @PyCFunction_NewEx(ptr @method, ptr %records, ptr null)
  ret ptr %function
}

; A function or type of NumPy's C API, by its number in __multiarray_api.h.
define ptr @numpy(i64 %number) {
  %table = load ptr, ptr @numpy_table
  %slot = getelementptr ptr, ptr %table, i64 %number
  %found = load ptr, ptr %slot
  ret ptr %found
}


; Memory
;
; Numba counts the references to each block, but drops them when it raises. So a call also keeps a
; ring of its live blocks, and at its end frees all that no Python object has come to own. No other
; thread sees a block until then, which is why the counts need not be atomic.

%Block = type { ptr, ptr, i64, ptr, ptr }  ; next, previous, references, data (where Numba reads
                                           ; it), owner

define void @join(ptr %first, ptr %second) {
  %previous = getelementptr %Block, ptr %second, i64 0, i32 1
  store ptr %second, ptr %first
  store ptr %first, ptr %previous
  ret void
}

define ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) noinline {
  %room = call i64 @llvm.uadd.sat.i64(i64 %size, i64 104)  ; the header, and 64 to align the data
  %block = call ptr @PyMem_RawMalloc(i64 %room)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %done, label %link
link:
  %end = getelementptr i8, ptr %block, i64 104
  %data = call ptr @llvm.ptrmask.p0.i64(ptr %end, i64 -64)
  %header = insertvalue %Block { ptr null, ptr null, i64 1, ptr null, ptr null }, ptr %data, 3
  store %Block %header, ptr %block
  %key = load ptr, ptr @thread_key
  %ring = call ptr @PyThread_tss_get(ptr %key)
  %next = load ptr, ptr %ring
  call void @join(ptr %block, ptr %next)
  call void @join(ptr %ring, ptr %block)
  br label %done
done:
  ret ptr %block
}

; An argument's array has no block.
define void @NRT_incref(ptr %block) {
  call void @count(ptr %block, i64 1)
  ret void
}

define void @NRT_decref(ptr %block) {
  call void @count(ptr %block, i64 -1)
  ret void
}

define void @count(ptr %block, i64 %change) noinline {
  %is_argument = icmp eq ptr %block, null
  br i1 %is_argument, label %done, label %add
add:
  %references = getelementptr %Block, ptr %block, i64 0, i32 2
  %before = load i64, ptr %references
  %after = add i64 %before, %change
  store i64 %after, ptr %references
  %is_unused = icmp eq i64 %after, 0
  br i1 %is_unused, label %free, label %done
free:
  %header = load %Block, ptr %block
  %next = extractvalue %Block %header, 0
  %previous = extractvalue %Block %header, 1
  call void @join(ptr %previous, ptr %next)
  call void @PyMem_RawFree(ptr %block)
  br label %done
done:
  ret void
}

; Numba reshapes only contiguous arrays, so the new strides follow from the new shape alone.
define i32 @numba_attempt_nocopy_reshape(
    i64, ptr, ptr, i64 %ndim, ptr %shape, ptr %strides, i64 %itemsize, i32) {
start:
  br label %test
test:
  %left = phi i64 [ %ndim, %start ], [ %axis, %step ]
  %stride = phi i64 [ %itemsize, %start ], [ %wider, %step ]
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %done, label %step
step:
  %axis = sub i64 %left, 1
  %stride_slot = getelementptr i64, ptr %strides, i64 %axis
  store i64 %stride, ptr %stride_slot
  %length_slot = getelementptr i64, ptr %shape, i64 %axis
  %length = load i64, ptr %length_slot
  %wider = mul i64 %stride, %length
  br label %test
done:
  ret i32 1
}


; A call

; Starts an empty ring, and frees the GIL.
define ptr @begin_call(ptr %ring) {
  call void @join(ptr %ring, ptr %ring)
  %key = load ptr, ptr @thread_key
  call i32 @PyThread_tss_set(ptr %key, ptr %ring)
  %thread = call ptr @PyEval_SaveThread()
  ret ptr %thread
}

; Lets go of every block in the ring, and passes the result on.
define ptr @end_call(ptr %ring, ptr %result) noinline {
start:
  %first = load ptr, ptr %ring
  br label %test
test:
  %block = phi ptr [ %first, %start ], [ %next, %step ]
  %is_done = icmp eq ptr %block, %ring
  br i1 %is_done, label %done, label %step
step:
  %header = load %Block, ptr %block
  %next = extractvalue %Block %header, 0
  %owner = extractvalue %Block %header, 4
  %is_owned = icmp ne ptr %owner, null
  %unowned = select i1 %is_owned, ptr null, ptr %block
  call void @Py_DecRef(ptr %owner)  ; both of these pass over null
  call void @PyMem_RawFree(ptr %unowned)
  br label %test
done:
  ret ptr %result
}

; Numba describes an exception by a pickle and its length.
define void @raise(ptr %exception) noinline {
  %description = load { ptr, i32 }, ptr %exception
  %pickle = extractvalue { ptr, i32 } %description, 0
  %short_length = extractvalue { ptr, i32 } %description, 1
  %length = zext i32 %short_length to i64
  %bytes = call ptr @PyBytes_FromStringAndSize(ptr %pickle, i64 %length)
  %failed = icmp eq ptr %bytes, null
  br i1 %failed, label %done, label %call
call:
  %raiser = load ptr, ptr @raiser
  call ptr (ptr, ...) @PyObject_CallFunctionObjArgs(ptr %raiser, ptr %bytes, ptr null)
  call void @Py_DecRef(ptr %bytes)
  br label %done
done:
  ret void
}

; The answer to wrong arguments. Python then finds out what is wrong with them.
define ptr @refuse() noinline {
  call void @PyErr_Clear()
  call void @Py_IncRef(ptr @_Py_NotImplementedStruct)
  ret ptr @_Py_NotImplementedStruct
}


; Arguments

define ptr @type(ptr %object) {
  %slot = getelementptr %Object, ptr %object, i64 0, i32 1
  %type = load ptr, ptr %slot
  ret ptr %type
}

define i1 @no_error() {
  %error = call ptr @PyErr_Occurred()
  %is_fine = icmp eq ptr %error, null
  ret i1 %is_fine
}

define i1 @unbox_float64(ptr %object, ptr %slot) {
  %value = call double @PyFloat_AsDouble(ptr %object)
  store double %value, ptr %slot
  %is_fine = call i1 @no_error()
  ret i1 %is_fine
}

define i1 @unbox_int64(ptr %object, ptr %slot) {
  %value = call i64 @PyLong_AsLongLong(ptr %object)
  store i64 %value, ptr %slot
  %is_fine = call i1 @no_error()
  ret i1 %is_fine
}

define i1 @unbox_bool(ptr %object, ptr %slot) {
  %type = call ptr @type(ptr %object)
  %PyBoolArrType_Type = call ptr @numpy(i64 8)
  %is_pythons = icmp eq ptr %type, @PyBool_Type
  %is_numpys = icmp eq ptr %type, %PyBoolArrType_Type
  %is_bool = or i1 %is_pythons, %is_numpys
  br i1 %is_bool, label %unbox, label %done
unbox:
  %truth = call i32 @PyObject_IsTrue(ptr %object)
  %value = icmp ne i32 %truth, 0
  store i1 %value, ptr %slot
  br label %done
done:
  ret i1 %is_bool
}

; The record is a NamedTuple's class, or null for a plain tuple.
define i1 @is_tuple(ptr %object, ptr %record, i64 %length) noinline {
  %is_plain = icmp eq ptr %record, null
  %expected = select i1 %is_plain, ptr @PyTuple_Type, ptr %record
  %type = call ptr @type(ptr %object)
  %has_type = icmp eq ptr %type, %expected
  br i1 %has_type, label %measure, label %no
measure:
  %found = call i64 @PyTuple_Size(ptr %object)
  %has_length = icmp eq i64 %found, %length
  ret i1 %has_length
no:
  ret i1 false
}

define i1 @is_array(ptr %object, i32 %type_number, i32 %ndim, i32 %flags) noinline {
  %type = call ptr @type(ptr %object)
  %PyArray_Type = call ptr @numpy(i64 2)
  %is_subtype = call i32 @PyType_IsSubtype(ptr %type, ptr %PyArray_Type)
  %is_other = icmp eq i32 %is_subtype, 0
  br i1 %is_other, label %no, label %inspect
inspect:
  %array = load %Array, ptr %object
  %own_ndim = extractvalue %Array %array, 2
  %own_dtype = extractvalue %Array %array, 6
  %own_flags = extractvalue %Array %array, 7
  %PyArray_DescrFromType = call ptr @numpy(i64 45)
  %PyArray_EquivTypes = call ptr @numpy(i64 182)
  %dtype = call ptr %PyArray_DescrFromType(i32 %type_number)
  %is_equivalent = call i8 %PyArray_EquivTypes(ptr %own_dtype, ptr %dtype)
  call void @Py_DecRef(ptr %dtype)
  %common_flags = and i32 %own_flags, %flags
  %has_dtype = icmp ne i8 %is_equivalent, 0
  %has_ndim = icmp eq i32 %own_ndim, %ndim
  %has_flags = icmp eq i32 %common_flags, %flags
  %has_layout = and i1 %has_ndim, %has_flags
  %has_all = and i1 %has_dtype, %has_layout
  ret i1 %has_all
no:
  ret i1 false
}

; Whether data have as many rows as those before them, whose count starts at -1.
define i1 @has_same_rows(ptr %object, ptr %count) {
  %array = load %Array, ptr %object
  %ndim = extractvalue %Array %array, 2
  %axes = zext i32 %ndim to i64
  %last = sub i64 %axes, 1
  %rows = call i64 @length(ptr %object, i64 %last)
  %either = or i64 %last, %rows
  %is_empty_column = icmp eq i64 %either, 0
  br i1 %is_empty_column, label %yes, label %compare
compare:
  %earlier = load i64, ptr %count
  store i64 %rows, ptr %count
  %is_first = icmp eq i64 %earlier, -1
  %is_same = icmp eq i64 %earlier, %rows
  %is_fine = or i1 %is_first, %is_same
  ret i1 %is_fine
yes:
  ret i1 true
}

define ptr @data(ptr %object) {
  %array = load %Array, ptr %object
  %data = extractvalue %Array %array, 1
  ret ptr %data
}

define i64 @length(ptr %object, i64 %axis) {
  %array = load %Array, ptr %object
  %shape = extractvalue %Array %array, 3
  %slot = getelementptr i64, ptr %shape, i64 %axis
  %length = load i64, ptr %slot
  ret i64 %length
}

define i64 @stride(ptr %object, i64 %axis) {
  %array = load %Array, ptr %object
  %strides = extractvalue %Array %array, 4
  %slot = getelementptr i64, ptr %strides, i64 %axis
  %stride = load i64, ptr %slot
  ret i64 %stride
}


; Results. Each function gives a new reference, or null with an exception set.

define ptr @box_none() {
  call void @Py_IncRef(ptr @_Py_NoneStruct)
  ret ptr @_Py_NoneStruct
}

define ptr @box_bool(i1 %value) {
  %object = select i1 %value, ptr @_Py_TrueStruct, ptr @_Py_FalseStruct
  call void @Py_IncRef(ptr %object)
  ret ptr %object
}

; Takes over the references to the items, any of which may be null.
define ptr @box_tuple(ptr %record, ptr %items, i64 %length) noinline {
start:
  %tuple = call ptr @PyTuple_New(i64 %length)
  %failed = icmp eq ptr %tuple, null
  br label %test
test:
  %index = phi i64 [ 0, %start ], [ %next, %keep ], [ %next, %drop ]
  %is_done = icmp eq i64 %index, %length
  br i1 %is_done, label %check, label %step
step:
  %slot = getelementptr ptr, ptr %items, i64 %index
  %item = load ptr, ptr %slot
  %next = add i64 %index, 1
  br i1 %failed, label %drop, label %keep
keep:
  call i32 @PyTuple_SetItem(ptr %tuple, i64 %index, ptr %item)
  br label %test
drop:
  call void @Py_DecRef(ptr %item)
  br label %test
check:
  %is_fine = call i1 @no_error()
  br i1 %is_fine, label %whole, label %fail
whole:
  %is_plain = icmp eq ptr %record, null
  br i1 %is_plain, label %plain, label %named
plain:
  ret ptr %tuple
named:
  %instance = call ptr @PyObject_CallObject(ptr %record, ptr %tuple)
  call void @Py_DecRef(ptr %tuple)
  ret ptr %instance
fail:
  call void @Py_DecRef(ptr %tuple)
  ret ptr null
}

; An array over the kernel's own memory, with no copy. The owner, if not null, keeps that alive.
define ptr @box_array(
    ptr %data, i32 %type_number, i32 %ndim, ptr %shape, ptr %strides, i32 %flags, ptr %owner
) noinline {
  %is_orphan = icmp eq ptr %owner, null
  br i1 %is_orphan, label %fail, label %create
create:
  %PyArray_Type = call ptr @numpy(i64 2)
  %PyArray_New = call ptr @numpy(i64 93)
  %array = call ptr %PyArray_New(ptr %PyArray_Type, i32 %ndim, ptr %shape, i32 %type_number,
                                 ptr %strides, ptr %data, i32 0, i32 %flags, ptr null)
  %failed = icmp eq ptr %array, null
  br i1 %failed, label %fail, label %adopt
adopt:
  %PyArray_SetBaseObject = call ptr @numpy(i64 282)
  call void @Py_IncRef(ptr %owner)
  call i32 %PyArray_SetBaseObject(ptr %array, ptr %owner)
  ret ptr %array
fail:
  ret ptr null
}

; A borrowed reference to what keeps an array's memory alive: a capsule that frees its block, or
; the arguments if it is a view of one of them.
define ptr @owner(ptr %block, ptr %arguments) noinline {
  %is_argument = icmp eq ptr %block, null
  br i1 %is_argument, label %view, label %look
view:
  ret ptr %arguments
look:
  %slot = getelementptr %Block, ptr %block, i64 0, i32 4
  %known = load ptr, ptr %slot
  %is_new = icmp eq ptr %known, null
  br i1 %is_new, label %create, label %shared
shared:
  ret ptr %known
create:
  %capsule = call ptr @PyCapsule_New(ptr %block, ptr null, ptr @free_capsule)
  store ptr %capsule, ptr %slot
  ret ptr %capsule
}

define void @free_capsule(ptr %capsule) {
  %block = call ptr @PyCapsule_GetPointer(ptr %capsule, ptr null)
  call void @PyMem_RawFree(ptr %block)
  ret void
}
