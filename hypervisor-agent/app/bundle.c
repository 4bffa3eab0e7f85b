#include "app/bundle.h"

#include "abi/bundle.h"
#include "app/inputs.h"
#include "app/text.h"
#include "app/tree.h"
#include "host/host.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The table, in breadth-first order, which keeps each folder's children together. */
struct table {
    struct row {
        const struct tree_node *node;
        size_t parent, first_child;
    } * rows;
    size_t count, parent;
};

static void add_row(const void *item, VISIT visit, void *context)
{
    struct table *table = context;
    if (visit == postorder || visit == leaf) /* which is to say, in order */
        table->rows[table->count++] =
            (struct row){.node = *(const struct tree_node *const *)item, .parent = table->parent};
}

/* All but the plainest bytes as escapes, so that no name can be read as assembly. */
static void put_string(FILE *out, const char *directive, const char *text)
{
    fprintf(out, "%s \"", directive);
    while (*text) {
        size_t plain = strspn(text, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "/._-");
        fwrite(text, 1, plain, out);
        text += plain;
        if (*text)
            fprintf(out, "\\%03o", (unsigned char)*text++);
    }
    fputs("\"\n", out);
}

static void put_row(FILE *out, size_t index, const struct row *row)
{
    if (row->node->is_folder)
        fprintf(out, ".quad .Lname%zu, 0, %zu\n", index, row->node->child_count);
    else
        fprintf(out, ".quad .Lname%zu, .Ldata%zu, %zu\n", index, index, row->node->size);
    fprintf(out, ".long %zu, %zu\n", row->parent, row->first_child);
    fprintf(out, ".quad %ld, %ld\n", row->node->modified.tv_sec, row->node->modified.tv_nsec);
}

static void put_data(FILE *out, size_t index, const struct tree_node *file)
{
    int alignment = file->size < BUNDLE_PAGE ? 1 : BUNDLE_PAGE;
    fprintf(out, ".balign %d\n.Ldata%zu:\n", alignment, index);
    put_string(out, ".incbin", file->source);
    fprintf(out, ".if . - .Ldata%zu != %zu\n", index, file->size);
    fprintf(out, ".error \"a file changed while it was bundled; build again\"\n.endif\n");
    fprintf(out, ".balign %d\n", alignment);
}

static void put_table(FILE *out, const struct table *table)
{
    fputs(".section .note.GNU-stack, \"\", @progbits\n"
          ".section .sure_bundle, \"a\"\n"
          ".globl " BUNDLE_SYMBOL ", " BUNDLE_SYMBOL "_end\n"
          ".balign 8\n" BUNDLE_SYMBOL ":\n",
          out);
    for (size_t i = 0; i < table->count; i++)
        put_row(out, i, &table->rows[i]);
    for (size_t i = 0; i < table->count; i++) {
        fprintf(out, ".Lname%zu: ", i);
        put_string(out, ".asciz", table->rows[i].node->name);
    }
    for (size_t i = 0; i < table->count; i++)
        if (!table->rows[i].node->is_folder)
            put_data(out, i, table->rows[i].node);
    fputs(BUNDLE_SYMBOL "_end:\n", out);
}

/* Of all that the assembly says, and of how each file stands. */
static struct digest version_of(const struct table *table, struct timespec listed)
{
    EVP_MD_CTX *sum = digest_begin();
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        const struct tree_node *node = row->node;
        uint64_t facts[] = {row->parent, node->is_folder, node->size, node->modified.tv_sec,
                            node->modified.tv_nsec};
        digest_add(sum, facts, sizeof facts);
        digest_add_text(sum, node->name);
        if (node->is_folder)
            continue;
        uint64_t standing[] = {node->inode, node->changed.tv_sec, node->changed.tv_nsec,
                               inputs_is_settled(node->changed, listed) ? 0 : arc4random()};
        digest_add(sum, standing, sizeof standing);
        digest_add_text(sum, node->source);
    }
    return digest_end(sum);
}

static bool write_assembly(const char *path, const struct table *table,
                           const struct digest *version)
{
    FILE *out = fopen(path, "wxe");
    bool ok = out != NULL;
    if (out) {
        /* The cache goes by this text alone: the assembler lists its inputs in quadratic time. */
        char *name = digest_name(version, "");
        fprintf(out, "# %s\n", name);
        free(name);
        put_table(out, table);
        ok = !ferror(out);
        ok = fclose(out) == 0 && ok;
    }
    return ok || text_complain("cannot write %s: %s", path, strerror(errno));
}

bool bundle_write(const struct app *app, const struct app_function *function,
                  struct compiler_options options, const char *generated)
{
    size_t count;
    struct timespec listed = inputs_clock();
    struct tree_node *root = tree_gather(app, function, options.sandbox, generated, &count);
    if (!root)
        return false;
    struct table table = {.rows = host_calloc(count, sizeof *table.rows), .count = 1};
    table.rows[0].node = root;
    for (; table.parent < table.count; table.parent++) {
        table.rows[table.parent].first_child = table.count;
        twalk_r(table.rows[table.parent].node->children, add_row, &table);
    }

    struct digest version = version_of(&table, listed);
    char *path = compiler_bundle_path(function, options);
    bool ok = cache_recall(options.batch->cache, &version, path);
    if (!ok && (ok = write_assembly(path, &table, &version)))
        cache_remember(options.batch->cache, &version, path);
    free(path);
    free(table.rows);
    tree_free(root);
    return ok;
}
