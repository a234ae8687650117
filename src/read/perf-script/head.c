#include "read/perf-script/head.h"

#include "base/text.h"
#include "read/scan.h"

/* A thread's name has at most eight words, and few columns follow it. */
#define MAX_WORDS 20
/* perf pads a period to 10 columns, an address to 16, and an id to at most 7. */
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16
#define MAX_ID (1 << 22)
#define USUAL_DECIMALS 6

typedef struct {
	char *start, *end;
	size_t width; /* With the blanks before it. */
} Word;

char *st_script_parse_id(char *at, int64_t *id)
{
	bool is_negative = st_scan_literal(&at, "-");
	int64_t number;
	if (!st_scan_number(&at, &number))
		return NULL;
	*id = is_negative || number > INT32_MAX ? ST_ID_NONE : number;
	return at;
}

const char *st_script_parse_time(const char *at, int64_t *time_ns)
{
	const char *end =
		g_ascii_isdigit(*at) ? st_text_parse_decimal(at, ST_SECOND_NS, time_ns) : NULL;
	return end && memchr(at, '.', end - at) ? end : NULL;
}

static bool has_only(const Word *word, const char *characters)
{
	return word->start + strspn(word->start, characters) == word->end;
}

static bool is_number(const Word *word)
{
	return has_only(word, "0123456789");
}

static bool parse_cpu(const Word *word, int64_t *cpu)
{
	int64_t number;
	char *end = *word->start == '[' ? st_script_parse_id(word->start + 1, &number) : NULL;
	if (!end || *end != ']')
		return false;
	*cpu = number;
	return true;
}

/* "PID/TID" or "TID" */
static bool parse_ids(const Word *word, int64_t *pid, int64_t *tid)
{
	int64_t first = ST_ID_NONE, second = ST_ID_NONE;
	char *end = st_script_parse_id(word->start, &first);
	if (end == word->end) {
		*tid = first;
		return true;
	}
	if (!end || *end != '/' || st_script_parse_id(end + 1, &second) != word->end)
		return false;
	*pid = first;
	*tid = second;
	return true;
}

static bool is_id_or_cpu(const Word *word)
{
	int64_t unused;
	return parse_cpu(word, &unused) || parse_ids(word, &unused, &unused);
}

static void copy_text(char *to, size_t size, const char *start, const char *end)
{
	*st_put_bytes(to, start, MIN((size_t)(end - start), size - 1)) = '\0';
}

static void parse_thread(const Word *words, size_t count, StScriptHead *head)
{
	if (count >= 2 && strchr(words[count - 1].start, ':') &&
	    has_only(&words[count - 1], "0123456789:.") && !is_number(&words[count - 1]) &&
	    has_only(&words[count - 2], "0123456789-"))
		count -= 2;
	if (count >= 2 && has_only(&words[count - 1], "KUHGgMESp") &&
	    is_id_or_cpu(&words[count - 2]))
		count--;
	if (count && parse_cpu(&words[count - 1], &head->cpu))
		count--;
	if (count && parse_ids(&words[count - 1], &head->pid, &head->tid))
		count--;
	/* perf calls a thread that it knows nothing of ":1234". */
	if (count && *words->start != ':')
		copy_text(head->comm, sizeof(head->comm), words->start, words[count - 1].end);
}

/* A name may hold "2.5:" too, so a time with all its decimals is preferred. */
static size_t find_time(const Word *words, size_t count, StScriptHead *head)
{
	size_t found = count;
	for (size_t i = 0; i < count; i++) {
		int64_t time_ns;
		const char *colon = words[i].end - 1;
		if (*colon != ':' || st_script_parse_time(words[i].start, &time_ns) != colon)
			continue;
		bool is_usual = colon - strchr(words[i].start, '.') > USUAL_DECIMALS;
		if (is_usual || found == count) {
			found = i;
			head->time_ns = time_ns;
		}
		if (is_usual)
			break;
	}
	head->has_time = found < count;
	return found;
}

static bool is_event(const Word *word)
{
	return (word->end[-1] == ':' && word->end > word->start + 1) ||
	       g_str_has_prefix(word->start, "PERF_RECORD_");
}

/* A name may end in a colon too, as in "tmux: server". */
static size_t find_event_without_time(const Word *words, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (is_event(&words[i]) && is_id_or_cpu(&words[i - 1]))
			return i;
	for (size_t i = 0; i < count; i++)
		if (is_event(&words[i]) && (i + 1 == count || words[i + 1].width >= ADDRESS_WIDTH))
			return i;
	return count;
}

/* With no time between them, a period and a thread's id are told apart by what surrounds them. */
static bool ends_in_period(const Word *words, size_t count)
{
	const Word *last = &words[count - 1];
	if (!is_number(last))
		return false;
	uint64_t number = g_ascii_strtoull(last->start, NULL, 10);
	bool is_padded = last->width > (size_t)(last->end - last->start) + 1;
	if (is_padded || number > MAX_ID)
		return last->width >= PERIOD_WIDTH || number > MAX_ID;
	return count > 1 && is_id_or_cpu(last - 1) && (number == 1 || !is_number(last - 1));
}

/* Where a line with no time and no event goes on with an address. */
static size_t find_address(const Word *words, size_t count)
{
	size_t i = 0;
	while (i < count &&
	       !(words[i].width > ADDRESS_WIDTH && has_only(&words[i], "0123456789abcdef")))
		i++;
	return i;
}

static size_t split(char *text, const char *end, Word words[static MAX_WORDS])
{
	size_t count = 0;
	for (char *at; count < MAX_WORDS && (at = st_scan_blanks(text)) < end; count++) {
		char *word_end = st_scan_word(at);
		words[count] = (Word){at, word_end, word_end - text};
		text = word_end;
	}
	return count;
}

char *st_script_head_parse(char *text, const char *end, StScriptHead *head)
{
	head->pid = head->tid = head->cpu = ST_ID_NONE;
	head->time_ns = 0;
	*head->comm = *head->event = '\0';
	Word words[MAX_WORDS];
	size_t count = split(text, end, words);

	size_t thread_words = find_time(words, count, head), next;
	const Word *period = NULL;
	if (head->has_time) {
		next = thread_words + 1;
		if (next < count && is_number(&words[next]) &&
		    (words[next].width < ADDRESS_WIDTH ||
		     (next + 1 < count && is_event(&words[next + 1]))))
			period = &words[next++];
	} else {
		next = MIN(find_event_without_time(words, count), find_address(words, count));
		thread_words = next;
		if (next && ends_in_period(words, next))
			period = &words[--thread_words];
	}
	parse_thread(words, thread_words, head);
	head->period = period ? g_ascii_strtoull(period->start, NULL, 10) : 0;
	if (next < count && is_event(&words[next])) {
		const Word *event = &words[next++];
		copy_text(head->event, sizeof(head->event), event->start,
			  event->end - (event->end[-1] == ':'));
	}
	return next ? words[next - 1].end : text;
}
