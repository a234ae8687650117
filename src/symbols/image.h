/*
 * An image is one ELF file on this machine, of any architecture, with its debug information. It
 * gives the file's segments, code, symbols, DWARF and call frame information, and reads each at
 * first use. Every address here is the file's own, as `nm` prints it; space.h turns run-time
 * addresses into these.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/error.h"
#include "base/notes.h"
#include "symbols/debug.h"
#include "symbols/symtab.h"

typedef struct StImage StImage;

/*
 * Finds the file that a trace calls `path`. With a `build_id` (hex; trailing zeros may be
 * padding), no other file is accepted. The error says why there is none, and what to do.
 */
StImage *st_image_open(const StImageSearch *search, const char *path, const char *build_id,
		       GError **error);
void st_image_free(StImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StImage, st_image_free)

/* Whether a mapping's path is that of memory with no file: a JIT compiler's. */
bool st_image_is_anonymous(const char *path);
/* The vDSO of this process, whichever build it is; or NULL. */
StImage *st_image_open_own_vdso(void);
/* In hex; "" when it has none. Free it. */
char *st_image_build_id(StImage *image);

/* The file that was opened on this machine. */
const char *st_image_path(const StImage *image);
/* libdw's view of the file. Its addresses are not the file's own. */
Dwfl_Module *st_image_borrow_module(StImage *image);
Elf *st_image_borrow_elf(StImage *image);

/* The start of the lowest loadable segment, and the size up to the end of the highest. */
uint64_t st_image_base(const StImage *image);
uint64_t st_image_span(const StImage *image);
/* The start of the first executable segment. */
uint64_t st_image_code_base(const StImage *image);
bool st_image_is_x86(const StImage *image);
bool st_image_is_code(const StImage *image, uint64_t address);
bool st_image_address_of_offset(const StImage *image, uint64_t offset, uint64_t *address);
/* The file's bytes from `address` to its segment's end; NULL where it has none. */
const uint8_t *st_image_borrow_code(StImage *image, uint64_t address, size_t *size);

/* Both are read at first use. The second is NULL without debug information. */
const StSymtab *st_image_borrow_symtab(StImage *image);
StDwarf *st_image_borrow_dwarf(StImage *image);
/* The symbols, to outlive the image. */
StSymtab *st_image_take_symtab(StImage *image);
/* It has no functions unless this is a Go program. */
const StGoTable *st_image_borrow_go_table(const StImage *image);
/* Tells the user of the debug information that lookups so far have had to do without. */
void st_image_explain_debug_info(const StImage *image, StNotes *notes);

typedef enum { ST_EH_FRAME, ST_DEBUG_FRAME } StFrameTable;

/* The call frame information at `address`, which the caller frees with free(); or NULL. */
Dwarf_Frame *st_image_find_frame(StImage *image, StFrameTable which, uint64_t address);
/* The start of the function around `address` by .eh_frame, which stripping leaves; or 0. */
uint64_t st_image_function_start(StImage *image, uint64_t address);
