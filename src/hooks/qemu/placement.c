#include "hooks/qemu/placement.h"

#include <gelf.h>

#include "hooks/qemu/session.h"

/* Code is compared this far to each side of a block's start, within its page. */
#define WINDOW_BYTES 512
/* Code is patched and relocated, so a share of equal bytes must do: in percent. */
#define LIKENESS_WHERE_EXPECTED 60
#define LIKENESS_ELSEWHERE 90
#define MIN_BYTES_ELSEWHERE 48
/* A segment up to this size is looked for at any multiple of 8, and a larger one of a page. */
#define SMALL_SEGMENT_BYTES (256 << 10)
#define SEARCHES_FOR_EACH_PAGE 4

typedef struct {
	uint64_t address, size, offset;
	const uint8_t *bytes;
} Segment;

typedef struct StPlacedImage {
	StGuestImage *file;
	GArray *segments;  /* The executable ones. */
	uint64_t bias;	   /* As it was linked, or as the user said. */
	GHashTable *known; /* Placements by bias; or of a listing, the symbols that were written. */
} Image;

/* A stretch of guest memory. */
typedef struct {
	uint64_t address;
	const uint8_t *host;
} Code;

typedef struct {
	Image *image;
	uint64_t bias;
	unsigned likeness;
} Match;

static GSList *files, *listings;
static GSList *mapped;	     /* Of placements. */
static GHashTable *searches; /* How many have failed, by a sum of a page's address and content. */

static GArray *list_segments(StImage *elf)
{
	GArray *segments = g_array_new(FALSE, FALSE, sizeof(Segment));
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(st_image_borrow_elf(elf), i, &header); i++) {
		size_t size;
		const uint8_t *bytes = st_image_borrow_code(elf, header.p_vaddr, &size);
		Segment segment = {header.p_vaddr, MIN(size, header.p_filesz), header.p_offset,
				   bytes};
		if (header.p_type == PT_LOAD && header.p_flags & PF_X && segment.size)
			g_array_append_val(segments, segment);
	}
	return segments;
}

bool st_placement_add_image(const char *path, const uint64_t *address, GError **error)
{
	StGuestImage *file = st_guest_image_open_elf(path, NULL);
	if (!file && !(file = st_guest_image_open_listing(path, error))) {
		g_prefix_error(error, "an image must be an ELF file or a listing of symbols: ");
		return false;
	}
	Image *image = g_new0(Image, 1);
	*image = (Image){file, NULL, address ? *address : 0, g_hash_table_new(NULL, NULL)};
	if (!file->elf) {
		listings = g_slist_append(listings, image);
		return true;
	}
	image->segments = list_segments(file->elf);
	image->bias -= address ? st_image_base(file->elf) : 0;
	files = g_slist_append(files, image);
	return image->segments->len ||
	       st_fail(error, ST_ERROR_FORMAT,
		       "%s holds no code to recognise: give the file that was linked, or its "
		       "listing from `nm`",
		       path);
}

static const Segment *find_segment(const Image *image, uint64_t own_address)
{
	for (size_t i = 0; i < image->segments->len; i++) {
		const Segment *segment = &g_array_index(image->segments, Segment, i);
		if (own_address - segment->address < segment->size)
			return segment;
	}
	return NULL;
}

/* Replaces `best` if the image is more like the code. Zeroes in the file do not count. */
static void compare(Image *image, uint64_t bias, const Code *code, size_t min_bytes, Match *best)
{
	const Segment *segment = find_segment(image, code->address - bias);
	if (!segment || best->likeness == 100)
		return;
	size_t inside = code->address - bias - segment->address;
	size_t in_page = (uintptr_t)code->host % ST_GUEST_PAGE_BYTES;
	size_t before = MIN(WINDOW_BYTES, MIN(inside, in_page));
	size_t after =
		MIN(WINDOW_BYTES, MIN(segment->size - inside, ST_GUEST_PAGE_BYTES - in_page));
	const uint8_t *file = segment->bytes + inside - before, *guest = code->host - before;
	unsigned count = 0, equal = 0;
	for (size_t i = 0; i < before + after; i++) {
		count += file[i] != 0;
		equal += (file[i] != 0) & (file[i] == guest[i]);
	}
	/* An entry point may be one instruction and padding. */
	if (before + after >= WINDOW_BYTES && !memcmp(file, guest, before + after))
		min_bytes = 1;
	if (count >= min_bytes && 100 * equal / count > best->likeness)
		*best = (Match){image, bias, 100 * equal / count};
}

static bool may_search(const Code *code)
{
	const uint64_t *page = (void *)(code->host - (uintptr_t)code->host % ST_GUEST_PAGE_BYTES);
	uint64_t sum = code->address / ST_GUEST_PAGE_BYTES;
	for (size_t i = 0; i < ST_GUEST_PAGE_BYTES / sizeof *page; i++)
		sum += page[i];
	if (!searches)
		searches = g_hash_table_new(NULL, NULL);
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(searches, (void *)sum));
	g_hash_table_insert(searches, (void *)sum, GSIZE_TO_POINTER(count + 1));
	return count < SEARCHES_FOR_EACH_PAGE;
}

static void search(Image *image, const Code *code, Match *best)
{
	size_t probe = MIN(4, ST_GUEST_PAGE_BYTES - (uintptr_t)code->host % ST_GUEST_PAGE_BYTES);
	for (size_t i = 0; i < image->segments->len; i++) {
		const Segment *segment = &g_array_index(image->segments, Segment, i);
		size_t step = segment->size <= SMALL_SEGMENT_BYTES ? 8 : ST_GUEST_PAGE_BYTES;
		for (size_t at = (code->address - segment->address) % step;
		     at + probe <= segment->size; at += step)
			if (segment->bytes[at] == *code->host &&
			    !memcmp(segment->bytes + at, code->host, probe))
				compare(image, code->address - segment->address - at, code,
					MIN_BYTES_ELSEWHERE, best);
	}
}

static const Image *find_listing(uint64_t address, const StSymbol **symbol)
{
	for (const GSList *link = listings; link; link = link->next) {
		const Image *image = link->data;
		if ((*symbol = st_symtab_find(image->file->symbols, address - image->bias)))
			return image;
	}
	return NULL;
}

static StGuestPlacement *place(const Image *image, uint64_t bias)
{
	StGuestPlacement *placement = g_hash_table_lookup(image->known, (void *)bias);
	if (!placement) {
		placement = g_new0(StGuestPlacement, 1);
		placement->image = image;
		placement->bias = bias;
		g_hash_table_insert(image->known, (void *)bias, placement);
	}
	return placement;
}

/* Other code has taken a range: the files that were there are mapped again if they run again. */
static void evict(uint64_t address, uint64_t size, uint64_t time)
{
	for (GSList *link = mapped, *next; link; link = next) {
		next = link->next;
		StGuestPlacement *placement = link->data;
		const GArray *segments = placement->image->segments;
		for (size_t i = 0; i < segments->len; i++) {
			const Segment *segment = &g_array_index(segments, Segment, i);
			uint64_t start = segment->address + placement->bias;
			if (address - start >= segment->size && start - address >= size)
				continue;
			st_session_put_unmap(time, start, segment->size);
			placement->is_mapped = false;
		}
		if (!placement->is_mapped)
			mapped = g_slist_delete_link(mapped, link);
	}
}

StGuestPlacement *st_placement_find(uint64_t address, const uint8_t *host, uint64_t time)
{
	if (!host || !files)
		return NULL;
	Code code = {address, host};
	Match best = {.likeness = LIKENESS_WHERE_EXPECTED};
	for (const GSList *link = mapped; link; link = link->next) {
		const StGuestPlacement *placement = link->data;
		compare((Image *)placement->image, placement->bias, &code, 1, &best);
	}
	for (const GSList *link = files; link; link = link->next)
		compare(link->data, ((Image *)link->data)->bias, &code, 1, &best);

	const StSymbol *symbol;
	if (!best.image && !find_listing(address, &symbol) && may_search(&code)) {
		best.likeness = LIKENESS_ELSEWHERE;
		for (const GSList *link = files; link; link = link->next)
			search(link->data, &code, &best);
	}
	if (best.image)
		return place(best.image, best.bias);
	evict(address, 1, time);
	return NULL;
}

void st_placement_map(StGuestPlacement *placement, uint64_t shift, uint64_t time)
{
	const Image *image = placement->image;
	placement = place(image, placement->bias + shift);
	if (placement->is_mapped)
		return;
	for (size_t i = 0; i < image->segments->len; i++) {
		const Segment *segment = &g_array_index(image->segments, Segment, i);
		uint64_t address = segment->address + placement->bias;
		evict(address, segment->size, time);
		st_session_put_map(time, address, segment->size, segment->offset, image->file->path,
				   image->file->build_id);
	}
	placement->is_mapped = true;
	mapped = g_slist_prepend(mapped, placement);
}

StGuestPlace st_placement_describe(const StGuestPlacement *placement, uint64_t address,
				   uint64_t time)
{
	StGuestPlace place = st_guest_image_describe(NULL, 0);
	if (placement && find_segment(placement->image, address - placement->bias))
		place = st_guest_image_describe(placement->image->file, address - placement->bias);
	const StSymbol *symbol;
	const Image *listing = place.function ? NULL : find_listing(address, &symbol);
	if (!listing)
		return place;

	if (g_hash_table_add(listing->known, (void *)symbol))
		ST_CTF_PUT(&st_session.stream, ST_CTF_SYMBOL, time, {symbol->start + listing->bias},
			   {symbol->end - symbol->start}, {.text = symbol->name},
			   {.text = symbol->module ? symbol->module : listing->file->path});
	return st_guest_image_describe(listing->file, address - listing->bias);
}
