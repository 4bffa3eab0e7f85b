/*
 * Finds the function, file and line of an address. libdw's own searches need .debug_aranges, which
 * clang leaves out, and miss functions that link-time optimisation has inlined.
 */
#include "backtrace/backtrace.h"

#include <dwarf.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NESTING 64

struct place {
    const char *file; /* or NULL */
    Dwarf_Word line;
};

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &(Dwarf_Attribute){0}), &number) ? 0 : number;
}

static bool find_unit(Dwfl_Module *image, uint64_t address, Dwarf_Die *unit)
{
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(image, &bias); /* NULL for no image */
    for (Dwarf_CU *next = NULL; dwarf && !dwarf_get_units(dwarf, next, &next, 0, 0, unit, 0);)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* gcc describes a part that it has split off a function as called from the function's name. */
static bool is_split_off(Dwarf_Die *inlined)
{
    int line, column;
    return !dwarf_decl_line(inlined, &line) && !dwarf_decl_column(inlined, &column) &&
           number_of(inlined, DW_AT_call_line) == (Dwarf_Word)line &&
           number_of(inlined, DW_AT_call_column) == (Dwarf_Word)column;
}

/* Lists the functions beneath `parent` that hold the address, outermost first. */
static size_t find_functions(Dwarf_Die *parent, uint64_t address, Dwarf_Die *found, int depth)
{
    Dwarf_Die entry;
    for (int end = depth == MAX_NESTING || dwarf_child(parent, &entry); !end;
         end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        bool holds = dwarf_haspc(&entry, address) > 0;
        size_t count = holds && (tag == DW_TAG_subprogram ||
                                 (tag == DW_TAG_inlined_subroutine && !is_split_off(&entry)));
        if (count)
            *found = entry;
        if (holds || tag == DW_TAG_namespace || tag == DW_TAG_structure_type)
            count += find_functions(&entry, address, found + count, depth + 1);
        if (count)
            return count;
    }
    return 0;
}

static struct place place_of_address(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line = 0;
    dwarf_lineno(row, &line);
    return (struct place){dwarf_linesrc(row, NULL, NULL), line};
}

static struct place place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL))
        return (struct place){NULL, 0};
    return (struct place){dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL),
                          number_of(inlined, DW_AT_call_line)};
}

static const char *relative_to(const char *folder, const char *path)
{
    size_t length = folder ? strlen(folder) : 0;
    return length && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1
                                                                           : path;
}

/* C++'s or Rust's name in full, with its namespaces. The caller frees it. */
static char *demangle(const char *symbol)
{
    return symbol ? cplus_demangle(symbol, DMGL_AUTO) : NULL;
}

void source_print(Dwfl_Module *image, uint64_t address)
{
    Dwarf_Die unit, functions[MAX_NESTING];
    bool has_unit = find_unit(image, address, &unit);
    size_t count = has_unit ? find_functions(&unit, address, functions, 0) : 0;
    struct place place = has_unit ? place_of_address(&unit, address) : (struct place){NULL, 0};
    do {
        Dwarf_Die *function = count ? &functions[--count] : NULL;
        const char *name = function ? text_of(function, DW_AT_name) : NULL;
        const char *symbol = function ? text_of(function, DW_AT_linkage_name) : NULL;
        if (!symbol && !count)
            symbol = dwfl_module_addrname(image, address);
        char *whole = demangle(symbol);
        printf("at %.200s ", whole ? whole : name ? name : symbol ? symbol : "??");
        free(whole);
        if (place.file)
            printf("(%.300s:%lu)%s\n", relative_to(text_of(&unit, DW_AT_comp_dir), place.file),
                   place.line, count ? ", inlined" : "");
        else
            printf("(0x%lx)\n", address);
        if (count)
            place = place_of_call(&unit, &functions[count]);
    } while (count);
}
