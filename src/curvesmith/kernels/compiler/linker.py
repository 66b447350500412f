"""Make a shared library of one x86-64 ELF object file, as `ld -shared` would.

Users may have no linker, and loading object files with llvmlite would cost each command tens of
milliseconds. The job is small, for there is one object, one export and no thread-local data.
Names are those of the System V ABI. Every address is also its own offset in the file.
"""

from struct import Struct
from typing import NamedTuple

HEADER = Struct("<16sHHIQQQIHHHHHH")
SEGMENT = Struct("<IIQQQQQQ")
SECTION = Struct("<IIQQQQIIQQ")
SYMBOL = Struct("<IBBHQQ")
RELOCATION = Struct("<QIIq")
DISTANCE, DYNAMIC, HASH = Struct("<i"), Struct("<qQ"), Struct("<I")

ET_DYN, EM_X86_64 = 3, 62
SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_X86_64_UNWIND = 2, 4, 8, 0x70000001
SHF_WRITE, SHF_ALLOC = 1, 2
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK = 1, 2, 0x6474E551
PF_X, PF_W, PF_R = 1, 2, 4
DT_NULL, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ, DT_RELAENT = 0, 4, 5, 6, 7, 8, 9
DT_STRSZ, DT_SYMENT = 10, 11
R_64, R_PC32, R_PLT32, R_GLOB_DAT, R_RELATIVE = 1, 2, 4, 6, 8
R_GOTPCREL = (9, 41, 42)  # the last two only invite an optimisation
GLOBAL, GLOBAL_FUNCTION = 0x10, 0x12

PAGE, SEGMENTS = 4096, 4
JUMP = b"\xff\x25\0\0\0\0\xcc\xcc"  # jmp *distance(%rip), and padding


class Section(NamedTuple):
    kind: int
    flags: int
    content: bytes
    link: int
    info: int
    alignment: int


class Symbol(NamedTuple):
    name: bytes
    section: int  # zero if it is imported
    offset: int


class Image(bytearray):
    def add(self, content: bytes, alignment: int = 8) -> int:
        """Append the content, and return its address."""
        self += bytes(-len(self) % alignment) + content
        return len(self) - len(content)

    def point(self, place: int, target: int) -> None:
        DISTANCE.pack_into(self, place, target - place)


def shared_library(object_file: bytes, export: str) -> bytes:
    sections, symbols = _parse(object_file)
    imports = [symbol for symbol in symbols if symbol.name and not symbol.section]

    # Code and constants, with a stub for each import. Then variables, with a slot for each.
    image = Image(HEADER.size + SEGMENTS * SEGMENT.size)
    starts = _place(image, sections, SHF_ALLOC)
    stubs = {symbol: image.add(JUMP) for symbol in imports}
    writable = image.add(b"", PAGE)
    starts |= _place(image, sections, SHF_ALLOC | SHF_WRITE)
    slots = {symbol: image.add(bytes(8)) for symbol in imports}

    def address(symbol: Symbol) -> int:
        return starts[symbol.section] + symbol.offset if symbol.section else stubs[symbol]

    # What depends on where the library and its imports are loaded is left for the system to do.
    deferred = []
    for number, symbol in enumerate(imports, 1):
        image.point(stubs[symbol] + 2, slots[symbol] - DISTANCE.size)
        deferred.append(RELOCATION.pack(slots[symbol], R_GLOB_DAT, number, 0))
    for table in sections:
        if table.kind != SHT_RELA or table.info not in starts:
            continue
        for offset, kind, number, addend in RELOCATION.iter_unpack(table.content):
            place, symbol = starts[table.info] + offset, symbols[number]
            if kind == R_PLT32 or (kind == R_PC32 and symbol.section):
                image.point(place, address(symbol) + addend)
            elif kind in R_GOTPCREL and symbol in slots:
                image.point(place, slots[symbol] + addend)
            elif kind == R_64 and symbol.section and place >= writable:
                deferred.append(RELOCATION.pack(place, R_RELATIVE, 0, address(symbol) + addend))
            else:
                raise NotImplementedError(f"a relocation of type {kind} to {symbol.name!r}")

    (exported,) = (symbol for symbol in symbols if symbol.name == export.encode())
    dynamic = _add_tables(image, imports, exported.name, address(exported), b"".join(deferred))
    headers = _headers(object_file[:16], writable, dynamic, len(image))
    return headers + image[len(headers) :]


def _parse(file: bytes) -> tuple[list[Section], list[Symbol]]:
    header = HEADER.unpack_from(file)
    table = file[header[6] :][: header[12] * SECTION.size]
    sections = []
    for _, kind, flags, _, start, size, link, info, alignment, _ in SECTION.iter_unpack(table):
        content = bytes(size) if kind == SHT_NOBITS else file[start : start + size]
        sections.append(Section(kind, flags, content, link, info, alignment))
    (symbols,) = (section for section in sections if section.kind == SHT_SYMTAB)
    names = sections[symbols.link].content
    return sections, [
        Symbol(names[name : names.index(0, name)], section, offset)
        for name, _, _, section, offset, _ in SYMBOL.iter_unpack(symbols.content)
    ]


def _place(image: Image, sections: list[Section], flags: int) -> dict[int, int]:
    """Add the sections of one segment, and give their addresses by number."""
    return {
        number: image.add(section.content, section.alignment)
        for number, section in enumerate(sections)
        if section.flags & (SHF_ALLOC | SHF_WRITE) == flags and section.kind != SHT_X86_64_UNWIND
    }


def _add_tables(
    image: Image, imports: list[Symbol], export: bytes, address: int, relocations: bytes
) -> int:
    """Add what the system's loader reads. Returns the address of its index, which comes last."""
    names, symbols = b"\0", bytes(SYMBOL.size)
    for symbol in imports:
        symbols += SYMBOL.pack(len(names), GLOBAL, 0, 0, 0, 0)
        names += symbol.name + b"\0"
    symbols += SYMBOL.pack(len(names), GLOBAL_FUNCTION, 0, 1, address, 0)
    names += export + b"\0"
    count = len(symbols) // SYMBOL.size
    hashes = (1, count, count - 1, *[0] * count)  # one bucket, which holds only the export
    index = {
        DT_HASH: image.add(b"".join(map(HASH.pack, hashes))),
        DT_STRTAB: image.add(names),
        DT_STRSZ: len(names),
        DT_SYMTAB: image.add(symbols),
        DT_SYMENT: SYMBOL.size,
        DT_RELA: image.add(relocations),
        DT_RELASZ: len(relocations),
        DT_RELAENT: RELOCATION.size,
        DT_NULL: 0,
    }
    return image.add(b"".join(DYNAMIC.pack(*entry) for entry in index.items()))


def _headers(identity: bytes, writable: int, dynamic: int, end: int) -> bytes:
    sizes = HEADER.size, SEGMENT.size, SEGMENTS, SECTION.size
    headers = HEADER.pack(identity, ET_DYN, EM_X86_64, 1, 0, HEADER.size, 0, 0, *sizes, 0, 0)
    for kind, access, start, stop, alignment in (
        (PT_LOAD, PF_R | PF_X, 0, writable, PAGE),
        (PT_LOAD, PF_R | PF_W, writable, end, PAGE),
        (PT_DYNAMIC, PF_R | PF_W, dynamic, end, 8),
        (PT_GNU_STACK, PF_R | PF_W, 0, 0, 16),  # or else the stack would be made executable
    ):
        size = stop - start
        headers += SEGMENT.pack(kind, access, start, start, start, size, size, alignment)
    return headers
