#include "read/images.h"

#include <gelf.h>

static const StParamSpec image_fields[] = {
	{"path", ST_PARAM_STRING, .help = "An ELF file, or a raw dump of memory.",
	 .required = true},
	{"address", ST_PARAM_ADDRESS,
	 .help = "Where the file's lowest segment, or the dump, was loaded. By default, where it "
		 "was linked."},
	{0},
};

const StParamSpec st_images_params[] = {
	{"images", ST_PARAM_MAPS, .fields = image_fields,
	 .help = "The code that ran. Decoding needs it."},
	{0},
};

typedef struct {
	uint64_t address, size;
	const uint8_t *bytes;
	GMappedFile *file;
} Dump;

struct StImages {
	StImageSearch search;
	StParams *no_search; /* The space is given paths that are resolved already. */
	StSymbols *symbols;
	StSpace *space;
	GArray *maps, *dumps;
	GStringChunk *strings;
};

bool st_images_add_dump(StImages *images, const char *path, uint64_t address, uint64_t offset,
			uint64_t size, GError **error)
{
	/* Opening a FIFO would wait for ever. */
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return st_fail(error, ST_ERROR_IO, "%s is not found, or is not a regular file",
			       path);
	GMappedFile *file = g_mapped_file_new(path, FALSE, error);
	if (!file)
		return false;

	size_t length = g_mapped_file_get_length(file);
	Dump dump = {.address = address, .file = file};
	if (offset < length) {
		dump.bytes = (const uint8_t *)g_mapped_file_get_contents(file) + offset;
		dump.size = size ? MIN(size, length - offset) : length - offset;
	}
	g_array_append_val(images->dumps, dump);

	if (dump.size && length >= SELFMAG &&
	    !memcmp(g_mapped_file_get_contents(file), ELFMAG, SELFMAG)) {
		StMap map = {address, dump.size, offset,
			     g_string_chunk_insert(images->strings, path)};
		g_array_append_val(images->maps, map);
		st_space_map(images->space, &map, 0);
	}
	return true;
}

static const char *keep_build_id(StImages *images, StImage *image)
{
	g_autofree char *hex = st_image_build_id(image);
	return *hex ? g_string_chunk_insert(images->strings, hex) : NULL;
}

static bool add_elf(StImages *images, StImage *image, const StParams *row, GError **error)
{
	GElf_Ehdr header;
	Elf *elf = st_image_borrow_elf(image);
	bool has_address = st_params_given(row, "address");
	if (!has_address && !st_image_base(image) && gelf_getehdr(elf, &header) &&
	    header.e_type == ET_DYN)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "%s is position-independent: give the `address` where it was loaded",
			       st_image_path(image));

	/* The path as found here, so that the sink need not be told where to look. */
	StMap map = {
		.address = has_address ? (uint64_t)st_params_int(row, "address")
				       : st_image_base(image),
		.size = st_image_span(image),
		.offset = ST_MAP_WHOLE,
		.path = g_string_chunk_insert(images->strings, st_image_path(image)),
		.build_id = keep_build_id(images, image),
	};
	g_array_append_val(images->maps, map);
	st_space_map(images->space, &map, 0);
	return true;
}

static bool add_row(StImages *images, const StParams *row, GError **error)
{
	const char *path = st_params_string(row, "path");
	g_autoptr(StImage) image = st_image_open(&images->search, path, NULL, NULL);
	if (!image)
		image = st_image_open(&(StImageSearch){NULL, images->search.directories}, path,
				      NULL, NULL);
	if (image)
		return add_elf(images, image, row, error);

	if (!st_images_add_dump(images, path, st_params_int(row, "address"), 0, 0, error))
		return false;
	const Dump *dump = &g_array_index(images->dumps, Dump, images->dumps->len - 1);
	if (dump->size >= SELFMAG && !memcmp(dump->bytes, ELFMAG, SELFMAG))
		return st_fail(error, ST_ERROR_FORMAT, "%s is a damaged ELF file", path);
	return st_params_given(row, "address") ||
	       st_fail(error, ST_ERROR_PARAMETER,
		       "%s is not an ELF file; if it is a dump of memory, give its `address`",
		       path);
}

StImages *st_images_new(const StParams *params, GError **error)
{
	g_autoptr(StImages) images = g_new0(StImages, 1);
	images->search = (StImageSearch){st_params_string(params, "target-prefix"),
					 st_params_strings(params, "debug-info-dir")};
	images->no_search =
		st_params_new((const StParamSpec *[]){st_search_params, NULL}, NULL, NULL);
	images->symbols = st_symbols_new_for_reading(images->no_search);
	images->space = st_space_new(images->symbols, NULL);
	images->maps = g_array_new(FALSE, FALSE, sizeof(StMap));
	images->dumps = g_array_new(FALSE, FALSE, sizeof(Dump));
	images->strings = g_string_chunk_new(256);

	const GPtrArray *rows = st_params_maps(params, "images");
	for (size_t i = 0; i < rows->len; i++) {
		if (!add_row(images, rows->pdata[i], error)) {
			g_prefix_error(error, "parameter `images`: ");
			return NULL;
		}
	}
	return g_steal_pointer(&images);
}

void st_images_free(StImages *images)
{
	for (size_t i = 0; i < images->dumps->len; i++)
		g_mapped_file_unref(g_array_index(images->dumps, Dump, i).file);
	g_array_unref(images->dumps);
	g_array_unref(images->maps);
	g_string_chunk_free(images->strings);
	st_space_free(images->space);
	st_symbols_free(images->symbols);
	st_params_free(images->no_search);
	g_free(images);
}

bool st_images_is_empty(const StImages *images)
{
	return !images->maps->len && !images->dumps->len;
}

void st_images_put_maps(const StImages *images, StCollector *collector, int64_t time_ns)
{
	for (size_t i = 0; i < images->maps->len; i++) {
		StRecord record = {
			ST_RECORD(ST_RECORD_MAP, time_ns, ST_ID_NONE, ST_ID_NONE, ST_ID_NONE),
			.map = g_array_index(images->maps, StMap, i)};
		st_record_put(collector, &record);
	}
}

StSpace *st_images_borrow_space(StImages *images)
{
	return images->space;
}

const uint8_t *st_images_borrow_code(StImages *images, uint64_t address, size_t *size)
{
	for (size_t i = 0; i < images->dumps->len; i++) {
		const Dump *dump = &g_array_index(images->dumps, Dump, i);
		uint64_t inside = address - dump->address;
		if (inside < dump->size) {
			*size = dump->size - inside;
			return dump->bytes + inside;
		}
	}
	return st_space_borrow_code(images->space, address, size);
}
