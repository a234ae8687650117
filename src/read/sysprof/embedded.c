#include "read/sysprof/embedded.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/ranges.h"

#define MAX_FILE_BYTES (256 << 20)
#define PATH_BYTES 256

typedef enum { SYMBOLS, KALLSYMS, FILES } File;

struct StEmbedded {
	StNames *names;
	GHashTable *jit_names;
	GByteArray *files[FILES]; /* Their chunks so far. */
};

typedef struct {
	uint64_t start, last;
	int64_t pid;
	const char *name;
} Entry;

StEmbedded *st_embedded_new(StNames *names)
{
	StEmbedded *embedded = g_new(StEmbedded, 1);
	*embedded = (StEmbedded){names,
				 g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
				 {g_byte_array_new(), g_byte_array_new()}};
	return embedded;
}

void st_embedded_free(StEmbedded *embedded)
{
	for (File file = 0; file < FILES; file++)
		g_byte_array_unref(embedded->files[file]);
	g_hash_table_unref(embedded->jit_names);
	g_free(embedded);
}

/* Whatever can be unpacked of it. */
static GByteArray *gunzip(const GByteArray *packed)
{
	enum { GZIP_WINDOW = 16 + MAX_WBITS };
	GByteArray *unpacked = g_byte_array_new();
	z_stream stream = {.next_in = packed->data, .avail_in = packed->len};
	for (int status = inflateInit2(&stream, GZIP_WINDOW);
	     status == Z_OK && unpacked->len < MAX_FILE_BYTES;) {
		uint8_t part[1 << 14];
		stream.next_out = part;
		stream.avail_out = sizeof(part);
		status = inflate(&stream, Z_NO_FLUSH);
		g_byte_array_append(unpacked, part, sizeof(part) - stream.avail_out);
	}
	inflateEnd(&stream);
	return unpacked;
}

static int compare_entries(const void *left, const void *right)
{
	const Entry *a = left, *b = right;
	return a->pid != b->pid ? (a->pid > b->pid) - (a->pid < b->pid) : st_ranges_compare(a, b);
}

/* Rows of 32 bytes up to one of zeros, then the names. */
static GArray *list_entries(StBytes file)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
	for (StBytes rows = file;;) {
		Entry entry = {0};
		entry.start = st_bytes_u64(&rows);
		entry.last = st_bytes_u64(&rows);
		entry.pid = (int32_t)st_bytes_u32(&rows);
		StBytes name = file;
		st_bytes_take(&name, st_bytes_u32(&rows));
		st_bytes_u64(&rows);
		if (rows.overrun || !(entry.start || entry.last))
			break;
		entry.name = st_bytes_string(&name);
		if (*entry.name && entry.start && entry.start <= entry.last && entry.pid >= 0)
			g_array_append_val(entries, entry);
	}
	g_array_sort(entries, compare_entries);
	return entries;
}

/*
 * Sysprof 45 and later list whole functions, each up to before its end. Older versions list the
 * sampled addresses, up to and with the last, and show by a range that has only one.
 */
static bool lists_sampled_addresses(const GArray *entries)
{
	for (size_t i = 0; i < entries->len; i++)
		if (g_array_index(entries, Entry, i).start == g_array_index(entries, Entry, i).last)
			return true;
	return false;
}

static void add_symbols(StNames *names, StBytes file)
{
	g_autoptr(GArray) entries = list_entries(file);
	const Entry *all = (Entry *)entries->data;
	bool is_sampled = lists_sampled_addresses(entries);
	StSymtab *symtab = NULL;
	for (size_t i = 0; i < entries->len; i++) {
		/* A caller's frame lies one byte before the return address that was sampled. */
		bool begins_earlier = is_sampled && (!symtab || all[i - 1].last < all[i].start - 1);
		if (!symtab)
			symtab = st_symtab_new();
		st_symtab_add(symtab,
			      (StSymbol){all[i].start - begins_earlier,
					 st_ranges_end(all[i].last, is_sampled), all[i].name});
		if (i + 1 == entries->len || all[i + 1].pid != all[i].pid) {
			st_symtab_sort(symtab);
			st_names_take_listing(names, all[i].pid, g_steal_pointer(&symtab));
		}
	}
}

static void add_kallsyms(StNames *names, StBytes file)
{
	int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	if (fd < 0)
		return;
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	StSymtab *symtab = write(fd, file.at, file.left) == (ssize_t)file.left
				   ? st_symtab_from_listing(path, NULL)
				   : NULL;
	close(fd);
	if (symtab)
		st_names_take_listing(names, ST_ID_NONE, symtab);
}

static void add_chunk(StEmbedded *embedded, StBytes body)
{
	bool is_last = st_bytes_u16(&body) & 1;
	size_t size = st_bytes_u16(&body);
	StBytes path_field = st_bytes_slice(&body, PATH_BYTES);
	const char *path = st_bytes_string(&path_field);
	const uint8_t *data = st_bytes_take(&body, size);
	File file = FILES;
	if (g_str_has_prefix(path, "__symbols__"))
		file = SYMBOLS;
	else if (g_str_has_prefix(path, "/proc/kallsyms"))
		file = KALLSYMS;
	if (file == FILES || !data)
		return;

	GByteArray *chunks = embedded->files[file];
	if (chunks->len < MAX_FILE_BYTES)
		g_byte_array_append(chunks, data, size);
	if (!is_last)
		return;
	embedded->files[file] = g_byte_array_new();
	g_autoptr(GByteArray) whole =
		g_str_has_suffix(path, ".gz") ? gunzip(chunks) : g_byte_array_ref(chunks);
	g_byte_array_unref(chunks);
	if (file == SYMBOLS)
		add_symbols(embedded->names, st_bytes(whole->data, whole->len));
	else
		add_kallsyms(embedded->names, st_bytes(whole->data, whole->len));
}

void st_embedded_add(StEmbedded *embedded, const StSysprofFrame *frame)
{
	StBytes body = frame->body;
	if (frame->type == ST_SYSPROF_FILE_CHUNK)
		add_chunk(embedded, body);
	if (frame->type != ST_SYSPROF_JITMAP)
		return;
	for (uint32_t count = st_bytes_u32(&body); count && !body.overrun; count--) {
		uint64_t address = st_bytes_u64(&body);
		const char *name = st_bytes_string(&body);
		if (*name)
			g_hash_table_insert(embedded->jit_names,
					    g_memdup2(&address, sizeof(address)), g_strdup(name));
	}
}

const char *st_embedded_jit_name(const StEmbedded *embedded, uint64_t address)
{
	return g_hash_table_lookup(embedded->jit_names, &address);
}
