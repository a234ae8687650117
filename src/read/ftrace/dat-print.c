#include "read/ftrace/dat-print.h"

#if ST_WITH_TRACECMD

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <trace-cmd.h>

#include "base/heap.h"
#include "base/text.h"
#include "read/sched.h"

/* Of CPU time, for the file's header or for PATIENT_RECORDS records. */
#define PATIENCE_S 10
#define PATIENT_RECORDS 4096
#define MAX_INDENT 1024

/* One CPU's buffer of one instance. */
typedef struct {
	struct tracecmd_input *input;
	int cpu;
	struct tep_record *next;
} Buffer;

typedef struct {
	FILE *out;
	struct tep_handle *tep;
	struct trace_seq text;
	bool counts_ticks, is_damaged;
} Printer;

static void renew_patience(void)
{
	setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = PATIENCE_S}, NULL);
}

/*
 * The library does not tell the clock. The file has tracefs's list of clocks, with the chosen one
 * in brackets, either before its data or at its end.
 */
static bool counts_ticks(int fd)
{
	enum { SEARCHED_BYTES = 32 << 20 };
	static const char *const clocks[] = {"[x86-tsc]", "[ppc-tb]", "[counter]", "[uptime]"};
	struct stat status;
	const char *file = fstat(fd, &status)
				   ? MAP_FAILED
				   : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	size_t size = file == MAP_FAILED ? 0 : MIN(status.st_size, SEARCHED_BYTES);
	for (size_t i = 0; size && i < G_N_ELEMENTS(clocks); i++)
		if (memmem(file, size, clocks[i], strlen(clocks[i])) ||
		    memmem(file + status.st_size - size, size, clocks[i], strlen(clocks[i])))
			return true;
	return false;
}

/* 0 for a field that this kernel's event lacks. */
static uint64_t number_of(struct tep_event *event, struct tep_record *record, const char *name)
{
	struct tep_format_field *field = tep_find_any_field(event, name);
	unsigned long long value = 0;
	if (field && field->offset + field->size <= record->size)
		tep_read_number_field(field, record->data, &value);
	return value;
}

/* A line end in a name or a message would begin another event. */
static void print_text(Printer *printer, const char *text, size_t max_bytes)
{
	for (size_t i = 0; i < max_bytes && text[i]; i++)
		putc_unlocked(text[i] == '\n' || text[i] == '\r' ? ' ' : text[i], printer->out);
}

static void print_columns(Printer *printer, struct tep_event *event, struct tep_record *record)
{
	int tid = tep_data_pid(printer->tep, record);
	bool is_interrupt = st_sched_context_of_flags(number_of(event, record, "common_flags")) ==
			    ST_SCHED_IN_INTERRUPT;
	putc_unlocked(' ', printer->out);
	print_text(printer, tep_data_comm_from_pid(printer->tep, tid), 16);

	char line[4 * ST_PUT_MAX_BYTES], *at = line;
	at = ST_PUT_LITERAL(st_put_i64(ST_PUT_LITERAL(at, "-"), tid), " [");
	at = ST_PUT_LITERAL(st_put_i64(at, record->cpu), "] ..");
	at = is_interrupt ? ST_PUT_LITERAL(at, "h. ") : ST_PUT_LITERAL(at, ".. ");
	int64_t time = (int64_t)MIN(record->ts, INT64_MAX);
	at = printer->counts_ticks ? st_put_i64(at, time) : st_put_fixed(at, time, 9);
	fwrite_unlocked(line, 1, ST_PUT_LITERAL(at, ": ") - line, printer->out);
}

static void print_function(Printer *printer, uint64_t address)
{
	const char *name = tep_find_function(printer->tep, address);
	if (name)
		print_text(printer, name, SIZE_MAX);
	else
		fprintf(printer->out, "0x%" PRIx64, address);
}

static void print_call(Printer *printer, struct tep_event *event, struct tep_record *record,
		       bool is_exit)
{
	FILE *out = printer->out;
	int indent = 2 * CLAMP((int32_t)number_of(event, record, "depth"), 0, MAX_INDENT);
	if (!is_exit) {
		fprintf(out, "funcgraph_entry: | %*s", indent, "");
		print_function(printer, number_of(event, record, "func"));
		fputs("() {", out);
		return;
	}
	uint64_t duration_ns =
		number_of(event, record, "rettime") - number_of(event, record, "calltime");
	fprintf(out, "funcgraph_exit: %" PRIu64 ".%03" PRIu64 " us | %*s} /* ", duration_ns / 1000,
		duration_ns % 1000, indent, "");
	print_function(printer, number_of(event, record, "func"));
	if (tep_find_field(event, "retval"))
		fprintf(out, " = 0x%" PRIx64, number_of(event, record, "retval"));
	fputs(" */", out);
}

/* `role` is "prev" or "next". */
static void print_thread(Printer *printer, struct tep_event *event, struct tep_record *record,
			 const char *role)
{
	char name[sizeof("prev_comm")];
	snprintf(name, sizeof(name), "%s_comm", role);
	fprintf(printer->out, "%s=", name);
	struct tep_format_field *comm = tep_find_field(event, name);
	if (comm && comm->offset + comm->size <= record->size)
		print_text(printer, (char *)record->data + comm->offset, comm->size);
	for (const char *const *part = (const char *[]){"pid", "prio", NULL}; *part; part++) {
		snprintf(name, sizeof(name), "%s_%s", role, *part);
		fprintf(printer->out, " %s=%d", name, (int)number_of(event, record, name));
	}
}

/* Many kernels describe how to print the state with macros that the library does not know. */
static void print_switch(Printer *printer, struct tep_event *event, struct tep_record *record)
{
	uint64_t state = number_of(event, record, "prev_state");
	char letter = 'X';
	if (st_sched_state_of_number(state) == ST_STATE_PREEMPTED)
		letter = 'R';
	else if (st_sched_state_of_number(state) == ST_STATE_BLOCKED)
		letter = "SDTtI"[MIN(__builtin_ctzll(state), 4)];
	fputs("sched_switch: ", printer->out);
	print_thread(printer, event, record, "prev");
	fprintf(printer->out, " prev_state=%c%s ==> ", letter, letter == 'R' && state ? "+" : "");
	print_thread(printer, event, record, "next");
}

static void print_event(Printer *printer, struct tep_event *event, struct tep_record *record)
{
	trace_seq_reset(&printer->text);
	tep_print_event(printer->tep, &printer->text, record, "%s", TEP_PRINT_INFO);
	trace_seq_terminate(&printer->text);
	fprintf(printer->out, "%s: ", event->name);
	print_text(printer, printer->text.buffer, printer->text.len);
}

static void print_record(Printer *printer, struct tep_record *record)
{
	struct tep_event *event = tep_find_event_by_record(printer->tep, record);
	printer->is_damaged |= !event;
	if (!event)
		return;
	print_columns(printer, event, record);
	if (g_str_equal(event->name, "funcgraph_exit"))
		print_call(printer, event, record, true);
	else if (g_str_equal(event->name, "funcgraph_entry") ||
		 g_str_equal(event->name, "fgraph_retaddr_entry"))
		print_call(printer, event, record, false);
	else if (g_str_equal(event->name, "sched_switch"))
		print_switch(printer, event, record);
	else
		print_event(printer, event, record);
	putc_unlocked('\n', printer->out);
}

/* A loss is printed where it begins, after the CPU's last event, so that states can allow for it.
 */
static bool advance(Printer *printer, Buffer *buffer)
{
	/* Only errno tells the end of a buffer from a part of it that cannot be unpacked. */
	errno = 0;
	buffer->next = tracecmd_read_data(buffer->input, buffer->cpu);
	printer->is_damaged |= !buffer->next && errno;
	long long lost = buffer->next ? buffer->next->missed_events : 0;
	if (lost)
		fprintf(printer->out, "CPU:%d [LOST %lld EVENTS]\n", buffer->cpu, MAX(lost, 0));
	return buffer->next != NULL;
}

static void add_buffers(Printer *printer, struct tracecmd_input *input, StHeap *buffers)
{
	for (int cpu = 0; input && cpu < tep_get_cpus(printer->tep); cpu++) {
		Buffer buffer = {input, cpu};
		if (advance(printer, &buffer))
			st_heap_add(buffers, (int64_t)buffer.next->ts, buffers->count,
				    g_memdup2(&buffer, sizeof(buffer)));
	}
}

bool st_ftrace_dat_print(int fd, FILE *out)
{
	renew_patience();
	struct tracecmd_input *top = tracecmd_open_fd(fd, TRACECMD_FL_LOAD_NO_PLUGINS);
	if (!top)
		return false;
	Printer printer = {out, tracecmd_get_tep(top), .counts_ticks = counts_ticks(fd)};
	trace_seq_init(&printer.text);
	fprintf(out, "cpus=%d\n", tep_get_cpus(printer.tep));

	StHeap buffers = {0};
	add_buffers(&printer, top, &buffers);
	for (int i = 0; i < tracecmd_buffer_instances(top); i++) {
		struct tracecmd_input *instance = tracecmd_buffer_instance_handle(top, i);
		printer.is_damaged |= !instance;
		add_buffers(&printer, instance, &buffers);
	}
	for (uint64_t count = 0; buffers.count; count++) {
		if (count % PATIENT_RECORDS == 0)
			renew_patience();
		Buffer *buffer = st_heap_first(&buffers);
		print_record(&printer, buffer->next);
		tracecmd_free_record(buffer->next);
		if (advance(&printer, buffer))
			st_heap_move_first(&buffers, (int64_t)buffer->next->ts);
		else
			st_heap_remove_first(&buffers);
	}
	return !printer.is_damaged;
}

#endif
