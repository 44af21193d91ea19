#!/usr/bin/env python3
"""Usage: generate.py DIRECTORY TABLE HEADER...

Writes the Fortran bindings: the C wrappers, mpif.h, and what the modules include. The table gives each argument's
name and what a C prototype cannot say; the types and the constants come from the headers.
"""
import re
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Dict, Iterable, Iterator, List, Set, Tuple

HANDLES = {f'MPI_{name}': name for name in 'Comm Errhandler File Group Info Message Op Request Session Win'.split()}
HANDLES['MPI_Datatype'] = 'Type'
NUMBERS = {'int': 'integer(c_int)', 'double': 'real(c_double)',
           **dict.fromkeys(('MPI_Aint', 'MPI_Count', 'MPI_Offset'), 'integer(c_int64_t)')}
OWNERS = {'MPI_Comm', 'MPI_Win', 'MPI_File', 'MPI_Session'}  # of error handlers
BUFFERS = {'staged', 'typed', 'parts', 'whole', 'single', 'address'}
MARKS = BUFFERS | set('logical index in inout int pointer detached attribute state list room verbatim matrix'.split())
REFUSED_IF_WIDE = r'MPI_(COMM_WORLD|COMM_SELF|ERRORS_\w+|2?INTEGER|LOGICAL)'  # see shared.inc
NOTICE = 'Made by generate.py from functions.txt and mpi.h.'


@dataclass
class Argument:
    name: str
    type: str
    is_const: bool
    is_pointer: bool
    is_array: bool
    length: str
    marks: Set[str]

    @property
    def is_buffer(self) -> bool:
        return bool(self.marks & BUFFERS)

    @property
    def is_input(self) -> bool:
        return self.is_const or not self.is_pointer or self.type == 'strings'

    @property
    def is_callback(self) -> bool:
        return '_function' in self.type


@dataclass
class Function:
    name: str
    callee: str  # empty for the type of a callback
    result: str
    arguments: List[Argument]
    flags: Set[str]

    @property
    def has_value(self) -> bool:
        return self.result not in ('int', 'void')


def read_argument(function: str, entry: str, parameter: str) -> Argument:
    listed = re.fullmatch(r'(\w+)(?:=(\w+))?(?:\[(.+)\])?((?::\w+)*)', entry)
    declared = re.fullmatch(r'(const )?(?:struct )?(\w+) (\**)(\w+)(\[\])?(\[3\])?', parameter)
    marks = set(listed[4].split(':')[1:]) if listed else set()
    if not listed or not declared or (listed[2] or listed[1]) != declared[4] or marks - MARKS:
        sys.exit(f'functions.txt: {function} has "{entry}" where C has "{parameter}"')
    is_array = bool(declared[5]) or 'list' in marks or declared[4] == 'array_of_statuses'
    if declared[2] == 'void' and not marks:
        marks.add('staged')
    if declared[6]:
        marks.add('triples')
    return Argument(listed[1], declared[2], bool(declared[1]) or 'in' in marks, bool(declared[3]) or is_array,
                    is_array and declared[2] != 'char', listed[3] or '', marks)


def read_functions(table: str, headers: str) -> List[Function]:
    """Joins the table to the prototypes, and ends the program where they disagree."""
    prototypes: Dict[str, Tuple[str, str, List[str]]] = {}
    pattern = r'^(typedef |ORIEL_REMOVED\(".*"\) )?(\w+) ((MPIX?|fortran)_\w+)\((.*)\);$'
    for prefix, result, name, family, parameters in re.findall(pattern, re.sub(r',\n +', ', ', headers), re.M):
        callee = '' if prefix == 'typedef ' else name if family == 'fortran' else 'P' + name
        prototypes[re.sub('^fortran', 'MPI', name)] = \
            callee, result, [it for it in parameters.split(', ') if it not in ('void', '...')]
    rows = {words[0]: words[1:] for words in map(str.split, table.splitlines()) if words and words[0][0] != '#'}
    without_form = rows.pop('-')
    for name in rows.keys() - prototypes.keys():
        sys.exit(f'functions.txt: no header declares {name}')
    functions = []
    for name, (callee, result, parameters) in prototypes.items():
        if any(fnmatchcase(name, it) for it in without_form):
            continue
        row = rows.get(name, rows.get(re.sub('_c$', '', name)))
        entries = [it for it in row or [] if it[0] != '!']
        if row is None or len(entries) != len(parameters):
            sys.exit(f'functions.txt: {name} needs a line that names its {len(parameters)} arguments')
        arguments = [read_argument(name, *pair) for pair in zip(entries, parameters)]
        functions.append(Function(name, callee, result, arguments, {it[1:] for it in row if it[0] == '!'}))
    return functions


# ---- Fortran: constants and interfaces

def declare(argument: Argument, function: Function, f08: bool) -> str:
    name, marks = argument.name, argument.marks
    shape = '(3, *)' if 'triples' in marks else '(count, *)' if 'matrix' in marks else '(*)' * argument.is_array
    if argument.is_callback:
        return f'procedure({argument.type}) :: {name}' if f08 else f'external :: {name}'
    if argument.is_buffer and not function.callee:
        return f'type(c_ptr), value :: {name}'
    # Without TARGET, gfortran concludes that no later call can touch the buffer.
    if not f08 and (argument.is_buffer or 'detached' in marks):
        return f'!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n      type(*), target :: {name}(*)'
    if argument.is_buffer:
        attributes = ', intent(in)' * argument.is_const + ', asynchronous, target' * ('async' in function.flags)
        return f'type(*){attributes} :: {name}(..)'
    if 'logical' in marks:
        kind = 'logical'
    elif 'int' in marks:
        kind = NUMBERS['int']
    elif marks & {'pointer', 'detached'} and (f08 or function.name.endswith('_cptr')):
        kind = 'type(c_ptr)'
    elif argument.type == 'void':
        kind = NUMBERS['MPI_Aint']
    elif argument.type in ('char', 'strings'):
        kind, shape = 'character(*)', shape or '(*)' * (argument.type == 'strings')
    elif argument.type == 'MPI_Status' and not f08:
        kind, shape = NUMBERS['int'], '(MPI_STATUS_SIZE, *)' if shape else '(MPI_STATUS_SIZE)'
    else:
        kind = NUMBERS.get(argument.type) or (f'type({argument.type})' if f08 else NUMBERS['int'])
    # Nothing is promised of what may be a sentinel, or is written only in part.
    is_written_whole = not (shape or marks & {'inout', 'attribute'} or argument.type in ('MPI_Status', 'char'))
    is_read = argument.is_input or 'state' in marks or ('attribute' in marks and function.arguments[-1] is argument)
    intent = 'in' if is_read else 'out' if is_written_whole else ''
    return f'{kind}{f", intent({intent})" * bool(f08 and intent and function.callee)} :: {name}{shape}'


def specific_name(function: Function) -> str:
    return function.name + ('_f08ts' if any(it.is_buffer for it in function.arguments) else '_f08')


def interface(function: Function, name: str, f08: bool) -> str:
    names = [it.name for it in function.arguments]
    lines = [declare(it, function, f08) for it in function.arguments]
    if function.result == 'int':
        names.append('ierror')
        lines.append(f'integer(c_int){", optional, intent(out)" * bool(f08 and function.callee)} :: ierror')
    elif function.has_value:
        lines.append(f'{NUMBERS[function.result]} :: {name}')
    unit = 'function' if function.has_value else 'subroutine'
    # Only on its way into BIND(C) does gfortran never copy a section. The others keep the standard's linker names.
    label = f' bind(C, name="{name}")' * (f08 and 'async' in function.flags)
    return '\n      '.join([f'    {unit} {name}({", ".join(names)}){label}', 'import', *lines]) + f'\n    end {unit}\n'


def interfaces(functions: List[Function], f08: bool) -> str:
    generics: Dict[str, Dict[str, str]] = {}
    for function in functions:
        for prefix in ('', 'P') if function.callee else ():
            if f08 and 'old' not in function.flags:
                has_callback = any(it.is_callback for it in function.arguments)
                generic = function.name if has_callback else re.sub('_c$', '', function.name)
                # A _c form that Fortran cannot tell from the other is left out.
                kinds = str([declare(it, function, f08) for it in function.arguments])
                generics.setdefault(prefix + generic, {}).setdefault(
                    kinds, interface(function, prefix + specific_name(function), f08))
            elif not f08:
                names = legacy_names(function)
                is_generic = len(names) > 1 or 'large' in function.flags
                for name in names:
                    generics.setdefault((prefix + re.sub('_c$', '', function.name)) * is_generic, {})[prefix + name] = \
                        interface(replace(function, name=name), prefix + name, f08)
    callbacks = [interface(it, it.name, f08) for it in functions if f08 and not it.callee and 'old' not in it.flags]
    return f'  abstract interface\n{"".join(callbacks)}  end interface\n' + ''.join(
        f'  interface {name}\n{"".join(bodies.values())}  end interface\n' for name, bodies in generics.items())


def legacy_names(function: Function) -> List[str]:
    if function.name.endswith('_c'):
        return [function.name[:-2]] * ('large' in function.flags)
    if 'large' in function.flags:  # the module takes a default INTEGER as well
        return [function.name + '_int']
    return [function.name] + [function.name + '_cptr' for it in function.arguments if 'pointer' in it.marks]


def constants(functions: List[Function], header: str, f08: bool) -> Iterator[str]:
    """Each line is valid in fixed and in free form, but for those of mpi_f08."""
    callbacks = {it.name for it in functions if not it.callee and 'old' not in it.flags}
    values = dict(re.findall(r'^#define (MPIX?_(?!T_|F_|F08_)\w+) +(.*)', header, re.M))
    for name, value in values.items():
        value = values.get(value, value)
        cast = re.fullmatch(r'ORIEL_POINTER\((\w+)( \**)?, (\w+)\)', value)
        if cast and '_function' in cast[1]:
            if not f08 or cast[1] in callbacks:
                yield f'procedure({cast[1]}) :: {name}' if f08 else f'EXTERNAL {name}'
        elif cast and f08 and cast[1] in HANDLES:
            yield f'type({cast[1]}), parameter :: {name} = {cast[1]}({int(cast[3], 0)})'
        elif not cast or cast[1] in HANDLES:
            yield f'INTEGER({8 if "INT64_C" in value else 4}) {name}'
            number = int(cast[3] if cast else re.sub('INT64_C|[()]', '', value), 0)
            yield f'PARAMETER ({name} = {number}{" + ORIEL_WIDE" * bool(re.fullmatch(REFUSED_IF_WIDE, name))})'


def indented(lines: Iterable[str]) -> str:
    return ''.join(f'      {line}\n' for line in lines)


def sizeof_forms() -> Tuple[str, str]:
    """MPI_Sizeof of mpif.h, and its bodies. One for each rank, since TYPE(*) would make mpif.h need Fortran 2018."""
    generics = bodies = ''
    for generic in 'MPI_SIZEOF', 'PMPI_SIZEOF':
        heads = [f'SUBROUTINE {generic}_{rank}(X, SIZE, IERROR)\nCLASS(*) X{shape}\nINTEGER(4) SIZE, IERROR\n'
                 for rank in range(8) for shape in [f'({",".join(":" * rank)})' * (rank > 0)]]
        generics += f'INTERFACE {generic}\n' + ''.join(f'{it}END SUBROUTINE\n' for it in heads) + 'END INTERFACE\n'
        bodies += ''.join(f'{it}SIZE = STORAGE_SIZE(X) / 8\nIERROR = 0\nEND SUBROUTINE\n' for it in heads)
    return indented(generics.splitlines()), indented(bodies.splitlines())


def handle_types() -> Tuple[str, str]:
    types = bodies = ''
    for handle in HANDLES:
        types += f'  type, bind(C) :: {handle}\n    integer(c_int) :: MPI_VAL\n  end type\n'
        for word, sign in ('same', '=='), ('other', '/='):
            name = f'{word}_{handle}'
            types += f'  interface operator({sign})\n    module procedure {name}\n  end interface\n'
            types += f'  private :: {name}\n'
            bodies += (f'  elemental logical function {name}(a, b)\n    type({handle}), intent(in) :: a, b\n'
                       f'    {name} = a%MPI_VAL {sign} b%MPI_VAL\n  end function\n')
    return types, bodies


# ---- C: the wrappers

@dataclass
class Crossing:
    """How one argument gets to C and back. {n} stands for its name. A check gives an error code."""
    parameter: str
    value: str = '{n}'
    before: str = ''
    after: str = ''
    check: str = ''


def layout_of(buffer: Argument, function: Function) -> List[str]:
    """The names of its count and its datatype."""
    return [it.name for it in function.arguments[function.arguments.index(buffer) + 1:] if it.name != 'partitions'][:2]


def cross_buffer(argument: Argument, function: Function, descriptor: str, length: str) -> Crossing:
    if not descriptor:
        return Crossing('void *{n}', 'buffer_from({n})')
    crossing = Crossing(f'const struct {descriptor} *{{n}}', '{n}_.address',
                        f'struct choice {{n}}_; choice_from_{descriptor}(&{{n}}_, {{n}});')
    if 'address' in argument.marks:
        return Crossing(crossing.parameter, 'buffer_from({n}->base)')
    if 'whole' in argument.marks:
        return replace(crossing, check='choice_check_whole(&{n}_)')
    if 'single' in argument.marks:
        return replace(crossing, check='choice_check_single(&{n}_, *datatype)')
    make_type = f'choice_make_type(&{argument.name}_, {{}}, *{", *".join(layout_of(argument, function))})'
    if 'typed' in argument.marks:
        partitions = '*partitions' if any(it.name == 'partitions' for it in function.arguments) else '1'
        return replace(crossing, check=make_type.format(partitions), after='choice_drop_type(&{n}_);')
    if 'parts' in argument.marks:  # a refusal is no error here: it may come from an argument that this rank ignores
        crossing.before += f' (void){make_type.format(f"{{n}}_.section.rank ? {length or 1} : 0")};'
        crossing.after = 'choice_drop_type(&{n}_); '
    request = 'request_' if 'async' in function.flags else 'MPI_REQUEST_NULL'
    return replace(crossing, before=f'{crossing.before} choice_stage(&{{n}}_, {int(not argument.is_const)});',
                   after=f'{crossing.after}choice_unstage(&{{n}}_, {request});')


def cross(argument: Argument, function: Function, descriptor: str) -> Crossing:
    """The descriptor is the structure of choice.h that buffers come in, if the wrapper is for mpi_f08 alone."""
    kind, marks = argument.type, argument.marks
    number = 'int' if 'int' in marks else 'MPI_Aint' if kind == 'void' else kind
    plain = Crossing(f'{number} *{{n}}', '{n}' if argument.is_pointer else '*{n}')
    length = re.sub(r'\b(\w*count|comm|root|max_\w+)\b', r'*\1', argument.length)
    length = re.sub(r'\w+buf', r'\g<0>->base' if descriptor else r'\g<0>', length)
    if argument.is_buffer:
        return cross_buffer(argument, function, descriptor, length)
    if argument.is_callback:
        return plain
    if kind in HANDLES and argument.is_array:
        source = '{n}' if argument.is_input or 'inout' in marks else 'NULL'
        back = '' if argument.is_input else 'handles_back({n}, {n}_, {n}_count);'
        return Crossing('int *{n}', '{n}_', f'const MPI_Count {{n}}_count = {length}; '
                        f'void *{{n}}_ = handles_from({source}, {{n}}_count);', back + 'free({n}_);')
    if kind in HANDLES:
        value = 'as_handle(*{n})' if kind == 'MPI_Win' else f'PMPI_{HANDLES[kind]}_fromint(*{{n}})'
        if not argument.is_pointer:
            return Crossing('int *{n}', value)
        if 'inout' in marks:
            return Crossing('int *{n}', '&{n}_', f'{kind} {{n}}_ = {value};', 'handle_back({n}, {n}_);')
        return Crossing('int *{n}', '&{n}_', f'{kind} {{n}}_ = {kind.upper()}_NULL;', '*{n} = handle_to_int({n}_);')
    if kind == 'strings':
        return Crossing('char *{n}', '(struct strings){{{n}, {n}_length}}')
    if kind == 'char' and argument.is_const:
        return Crossing('char *{n}', '{n}_', f'char *{{n}}_ = string_from({{n}}, {{n}}_length, '
                        f'{int("verbatim" in marks)});', 'free({n}_);')
    if kind == 'char':
        return Crossing('char *{n}', '{n}_', 'char *{n}_ = string_room({n}_length);',
                        'string_back({n}, {n}_length, {n}_);')
    if 'attribute' in marks:
        which = f'HANDLE_{function.arguments[0].type[4:].upper()}, *{function.arguments[0].name}, ' \
                f'*{function.arguments[1].name}'
        if function.arguments[-1] is argument:
            return Crossing(plain.parameter, '(void *)(MPI_Aint)*{n}', 'oriel_private_hold(true);',
                            f'if (!code_) oriel_private_holds_integer({which}, true);\n    oriel_private_hold(false);')
        return Crossing(plain.parameter, '&{n}_', 'void *{n}_; oriel_private_hold(true);',
                        f'if (!code_ && *flag) *{{n}} = ({number})attribute_from({which}, {{n}}_);\n'
                        '    oriel_private_hold(false);')
    if 'state' in marks and 'keyval' in function.name.lower():
        return replace(plain, value='(void *)(MPI_Aint)*{n}',
                       after=f'if (!code_) oriel_private_mark_keyval(*{function.arguments[2].name}, sizeof *{{n}});')
    if 'detached' in marks:
        return Crossing('void **{n}', '&{n}_', 'void *{n}_;',
                        'if (!code_) *{n} = buffer_back({n}_);' if descriptor else '(void){n};')
    if 'int' in marks and argument.is_array:
        return Crossing(plain.parameter, '{n}_', f'MPI_Aint *{{n}}_ = addresses_from({{n}}, {length});', 'free({n}_);')
    if 'int' in marks and argument.is_pointer:
        return Crossing(plain.parameter, '&{n}_', 'MPI_Aint {n}_;', 'if (!code_) *{n} = (int){n}_;')
    if 'room' in marks:
        return Crossing(plain.parameter, '&{n}_', 'int {n}_ = room_from(*{n});', 'if ({n}_ > 0) *{n} = {n}_ - 1;')
    if 'index' in marks:
        return replace(plain, after=f'if (!code_ || code_ == MPI_ERR_IN_STATUS) indices_back({{n}}, {length});'
                       if length else 'indices_back({n}, 1);')
    if 'triples' in marks:
        return Crossing('int (*{n})[3]')
    return replace(plain, value='status_from({n})' if kind == 'MPI_Status' else 'list_from({n})' if 'list' in marks
                   else plain.value)


def gather(crossings: Dict[str, Crossing], part: str) -> List[str]:
    return [getattr(it, part).format(n=name) for name, it in crossings.items() if getattr(it, part)]


def call(function: Function, crossings: Dict[str, Crossing]) -> str:
    text = f'{function.callee}({", ".join(gather(crossings, "value"))})'
    checks = ' || '.join(f'(code_ = {it})' for it in gather(crossings, 'check'))
    owners = [f'HANDLE_{it.type[4:].upper()}, *{it.name}' for it in function.arguments
              if it.type in OWNERS and not it.is_pointer]
    refusal = f'oriel_private_raise({(owners or ["HANDLE_COMM, 0"])[0]}, "{function.name}", code_)'
    return f'({checks}) ? {refusal} : {text}' if checks else text


def block(head: str, crossings: Dict[str, Crossing], value: str, ending: str = 'error_back(ierror, code_);') -> str:
    lines = [*gather(crossings, 'before'), 'int code_;', f'code_ = {value};', *gather(crossings, 'after'), ending]
    return head + '\n{\n    ' + '\n    '.join(lines) + '\n}\n'


def short_definition(function: Function, head: str, crossings: Dict[str, Crossing], descriptor: str) -> str:
    """The long path is a function apart that takes values as C does, so that the short one saves no registers."""
    name, short, long, conditions = f'long_{function.name}_{descriptor}', {}, {}, []
    for argument in function.arguments:
        n, crossing = argument.name, crossings[argument.name]
        short[n], long[n] = cross(argument, function, ''), Crossing(crossing.parameter)
        if argument.is_buffer:
            short[n] = Crossing('', '{n}->base' if descriptor else '{n}')
            conditions.append(f'is_plain({n})' if descriptor else f'!is_bottom({n})')
        elif argument.is_pointer:
            long[n] = Crossing(f'{argument.type} *{{n}}', crossing.value)
            crossings[n] = Crossing('')
        else:
            long[n] = Crossing(crossing.parameter.replace('*{n}', '{n}_value'), '*{n}')
            crossings[n] = replace(crossing, before=f'{crossing.parameter} = &{{n}}_value;')
        if argument.type in ('MPI_Datatype', 'MPI_Op'):
            short[n] = Crossing('', 'as_handle(*{n})')
            conditions.append(f'is_predefined(*{n})')
    long_call = f'{name}({", ".join(gather(long, "value"))})'
    long_head = f'static OUT_OF_LINE int {name}({", ".join(gather(long, "parameter"))})'
    either = f'LIKELY({" && ".join(conditions)}) ? {call(function, short)} : {long_call}'
    head = head.replace('*ierror', '*volatile ierror')  # it stays on the stack, and takes no register
    return block(long_head, crossings, call(function, crossings), 'return code_;') + block(head, short, either)


def definition(function: Function, name: str, descriptor: str) -> str:
    arguments = function.arguments
    crossings = {it.name: cross(it, function, descriptor) for it in arguments}
    for argument in arguments:
        if descriptor and argument.marks & {'typed', 'parts'}:  # a section goes as one element of a type of its own
            count, datatype = layout_of(argument, function)
            crossings[count].value = f'{argument.name}_.has_type ? 1 : *{count}'
            crossings[datatype].value = f'{argument.name}_.datatype'
    parameters = gather(crossings, 'parameter') + ['int *ierror'] * (function.result == 'int')
    parameters += [f'size_t {it.name}_length' for it in arguments if it.type in ('char', 'strings')]
    head = f'EXPORTED {function.result if function.has_value else "void"} {name}({", ".join(parameters) or "void"})'
    if function.result != 'int':
        return f'{head}\n{{\n    {"return " * function.has_value}{call(function, crossings)};\n}}\n'
    if 'short' in function.flags:
        return short_definition(function, head, crossings, descriptor)
    return block(head, crossings, call(function, crossings))


def wrappers(function: Function) -> Iterator[str]:
    """A wrapper is defined once for all the bindings that pass the same, under the first of its PMPI_ names."""
    legacy = [it.lower() + '_' for it in legacy_names(function)]
    modern = [] if 'old' in function.flags else [specific_name(function).lower() + '_']
    forms = [(legacy + modern, '')]
    if 'async' in function.flags:
        forms = [(legacy, ''), ([specific_name(function)], 'cfi')]
    elif any(it.is_buffer or 'detached' in it.marks for it in function.arguments):
        forms = [(legacy, ''), (modern, 'gfc')]
    for names, descriptor in forms:
        twins = [('p' if it.islower() else 'P') + it for it in names]
        if names:
            yield definition(function, twins[0], descriptor)
            yield from (f'ALIAS({it}, {twins[0]})\n' for it in names + twins[1:])


def main() -> None:
    directory, table, *paths = map(Path, sys.argv[1:])
    headers = ''.join(it.read_text() for it in paths)
    functions = read_functions(table.read_text(), headers)
    legacy = indented(constants(functions, headers, False))
    shared, sentinels = ((table.parent / it).read_text() for it in ('shared.inc', 'legacy.inc'))
    externals = indented(f'{"REAL" if it.result == "double" else "INTEGER"}(8), EXTERNAL :: {prefix}{it.name.upper()}'
                         for it in functions if it.has_value for prefix in ('', 'P'))
    types, operators = handle_types()
    sizeof, sizeof_bodies = sizeof_forms()
    for name, text in {
        'mpif.h': shared + sentinels + legacy + externals + sizeof, 'sizeof.inc': sizeof_bodies,
        'types.inc': types, 'operators.inc': operators,
        'mpi.inc': legacy + interfaces(functions, False),
        'mpi_f08.inc': interfaces(functions, True) + indented(constants(functions, headers, True)),
    }.items():
        (directory / name).write_text(f'! {NOTICE}\n{text}')
    text = ''.join(line for it in functions if it.callee for line in wrappers(it))
    (directory / 'wrappers.c').write_text(f'/* {NOTICE} */\n#include "mpi/fortran/wrapper.h"\n\n{text}')


if __name__ == '__main__':
    main()
