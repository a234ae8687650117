/* The format is that of the Arm Architecture Reference Manual, "Statistical Profiling". */
#include "read/spe/packets.h"

#include <inttypes.h>

#include "base/text.h"

enum {
	PADDING = 0x00,
	END = 0x01,
	EXTENDED = 0x20, /* With two upper bits of the next header's index. */
	OPERATION = 0x48,
	CONTEXT = 0x64,
	TIMESTAMP = 0x71,
	COUNTER = 0x98,
	ADDRESS = 0xb0, /* Index 0 is the instruction, and 1 the branch's target. */
	EVENTS = 0x42,	/* These two have any size. */
	DATA_SOURCE = 0x43,
	SIZE_BITS = 0x30,
};

#define EVENT_NOT_TAKEN (1 << 6)

static bool is_indexed(uint8_t header)
{
	return (header & 0xf8) == ADDRESS || (header & 0xf8) == COUNTER;
}

static bool has_payload(uint8_t header)
{
	return is_indexed(header) || header == TIMESTAMP || (header & 0xfc) == OPERATION ||
	       (header & 0xfc) == CONTEXT || (header & ~SIZE_BITS) == EVENTS ||
	       (header & ~SIZE_BITS) == DATA_SOURCE;
}

/* The top byte holds the exception level and security state. */
static uint64_t virtual_address(uint64_t payload)
{
	return (uint64_t)((int64_t)(payload << 8) >> 8);
}

static void take_packet(StSpeParser *parser, uint8_t header, uint64_t payload)
{
	if (header == ADDRESS) {
		/* Two of these mean that the end of a record was lost between them. */
		parser->is_damaged |= parser->has_pc;
		parser->has_pc = true;
		parser->record.pc = virtual_address(payload);
	} else if (header == ADDRESS + 1) {
		parser->record.target = virtual_address(payload);
	} else if (header == TIMESTAMP) {
		parser->record.ticks = payload;
	} else if ((header & 0xfc) == CONTEXT) {
		parser->record.context = (int64_t)payload;
	} else if ((header & 0xfc) == OPERATION) {
		parser->has_operation = true;
	} else if ((header & ~SIZE_BITS) == EVENTS) {
		parser->is_not_taken = payload & EVENT_NOT_TAKEN;
	}
}

static void begin_record(StSpeParser *parser)
{
	*parser = (StSpeParser){.record.context = ST_ID_NONE,
				.is_begun = true,
				.records = parser->records,
				.damaged_records = parser->damaged_records};
}

static bool end_record(StSpeParser *parser)
{
	bool is_sound = parser->has_pc && !parser->is_damaged;
	parser->is_begun = false;
	parser->records += is_sound;
	parser->damaged_records += !is_sound;
	if (parser->is_not_taken)
		parser->record.target = 0;
	return is_sound;
}

const StSpeRecord *st_spe_parse(StSpeParser *parser, StBytes *bytes)
{
	while (bytes->left) {
		StBytes packet = *bytes;
		uint8_t first = st_bytes_u8(&packet);
		bool is_extended = (first & 0xfc) == EXTENDED;
		uint8_t header = is_extended ? st_bytes_u8(&packet) : first;
		bool is_known = is_extended ? is_indexed(header) : has_payload(header);
		uint64_t payload = is_known ? st_bytes_uint(&packet, 1 << (header >> 4 & 3)) : 0;
		if (packet.overrun)
			return NULL;
		*bytes = packet;
		if (header == PADDING)
			continue;

		if (!parser->is_begun)
			begin_record(parser);
		if (is_known && (!is_extended || first == EXTENDED))
			take_packet(parser, header, payload);
		parser->is_damaged |= !is_known && first != END;
		if ((first == END || first == TIMESTAMP) && end_record(parser))
			return &parser->record;
	}
	return NULL;
}

void st_spe_end(StSpeParser *parser, size_t rest)
{
	parser->damaged_records += parser->is_begun || rest;
	parser->is_begun = false;
}

void st_spe_put(const StSpeRecord *sampled, const StRecord *like, StSpace *space,
		StCollector *collector)
{
	StLocation frame = {.address = sampled->pc};
	StRecord record = *like;
	record.kind = ST_RECORD_SAMPLE;
	record.name = "arm_spe";
	record.frames = &frame;
	record.n_frames = 1;
	record.problem = "SPE records no callers";
	st_record_put(collector, &record);
	if (!sampled->target)
		return;

	/* As a second frame, the target would claim a call, which a jump or a return is not. */
	const StSite *site = st_space_resolve(space, sampled->target);
	const StArg args[] = {{"from", ST_ARG_HEX, .bits = sampled->pc},
			      {"to", ST_ARG_HEX, .bits = sampled->target},
			      {"to_function", ST_ARG_TEXT, .text = site->function->name}};
	record = (StRecord){
		ST_RECORD(ST_RECORD_MARK, like->time_ns, like->pid, like->tid, like->cpu),
		.name = "arm_spe:branch", .args = args, .n_args = site->named ? 3 : 2};
	st_record_put(collector, &record);
}

void st_spe_put_damage(uint64_t damaged_records, const char *name, StCollector *collector,
		       int64_t time_ns)
{
	if (damaged_records)
		st_record_incomplete(collector, time_ns,
				     "%s: left out %" PRIu64 " damaged or cut SPE record%s", name,
				     damaged_records, damaged_records == 1 ? "" : "s");
}
