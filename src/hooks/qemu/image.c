#include "hooks/qemu/image.h"

#include <dwarf.h>

#include "hooks/qemu/session.h"
#include "symbols/catalog.h"
#include "symbols/symbols.h"

static StGuestImage *image_new(const char *path)
{
	static uint64_t count;
	StGuestImage *image = g_new0(StGuestImage, 1);
	image->path = g_canonicalize_filename(path, NULL);
	image->id = ++count << 48;
	return image;
}

StGuestImage *st_guest_image_open_elf(const char *path, GError **error)
{
	/* An image that has looked for its debug file holds descriptors, which the guest would see.
	 */
	StImageSearch search = {.directories = (const char *[]){NULL}};
	g_autoptr(StImage) brief = st_image_open(&search, path, NULL, error);
	StImage *elf = brief ? st_image_open(&search, path, NULL, error) : NULL;
	if (!elf)
		return NULL;
	StGuestImage *image = image_new(path);
	image->elf = elf;
	image->frames = dwarf_getcfi_elf(st_image_borrow_elf(elf));
	image->symbols = st_image_take_symtab(brief);
	image->build_id = st_image_build_id(elf);
	return image;
}

StGuestImage *st_guest_image_open_listing(const char *path, GError **error)
{
	StSymtab *listing = st_symtab_from_listing(path, error);
	if (!listing)
		return NULL;
	StGuestImage *image = image_new(path);
	image->symbols = listing;
	return image;
}

bool st_guest_selects(const char *name)
{
	static StCatalog *catalog; /* It demangles. */
	if (!st_session_selects_functions())
		return true;
	if (!name)
		return false;
	if (!catalog)
		catalog = st_catalog_new(
			st_params_new((const StParamSpec *[]){st_naming_params, NULL}, NULL, NULL),
			NULL);
	return st_function_matches(st_catalog_intern(catalog, &(StLocation){.name = name}, NULL),
				   (const char *const *)st_session.functions->pdata);
}

/* Without its name, a cold part shows by beginning inside a frame that is set up already. */
static bool begins_in_a_frame(const StGuestImage *image, uint64_t start)
{
	const StArchitecture *architecture = st_session.architecture;
	g_autofree Dwarf_Frame *frame = NULL;
	Dwarf_Op *rule;
	size_t count;
	return !dwarf_cfi_addrframe(image->frames, start, &frame) &&
	       !dwarf_frame_cfa(frame, &rule, &count) && count == 1 && rule->atom == DW_OP_bregx &&
	       (rule->number != architecture->stack_register ||
		rule->number2 != architecture->call_bytes);
}

StGuestPlace st_guest_image_describe(const StGuestImage *image, uint64_t address)
{
	if (!image)
		return (StGuestPlace){.is_selected = st_guest_selects(NULL)};
	const StSymbol *symbol = st_symtab_find(image->symbols, address);
	uint64_t start = symbol ? symbol->start : 0;
	if (!symbol && image->elf)
		start = st_image_function_start(image->elf, address);

	bool is_known = symbol || start;
	bool is_cold = symbol ? symbol->name[st_symbol_hot_length(symbol->name)] != '\0'
			      : start && begins_in_a_frame(image, start);
	return (StGuestPlace){
		.function = is_known ? start ^ image->id : 0,
		.is_start = is_known && start == address && !is_cold,
		.is_selected = st_guest_selects(symbol ? symbol->name : NULL),
		.is_cold = is_cold,
		.is_in_image = true,
		.is_stub = symbol && g_str_has_suffix(symbol->name, "@plt"),
		.only_returns = symbol && (g_str_has_suffix(symbol->name, "_return_thunk") ||
					   g_str_has_suffix(symbol->name, "_safe_ret")),
	};
}
