#include "read/coresight/flow.h"

#if ST_WITH_OPENCSD

#include "read/coresight/elements.h"

#define LOSS_OVERFLOW "trace overflow"

static StBranchKind branch_kind(ocsd_instr_subtype subtype)
{
	switch (subtype) {
	case OCSD_S_INSTR_BR_LINK:
		return ST_BRANCH_CALL;
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		return ST_BRANCH_RETURN;
	case OCSD_S_INSTR_V8_ERET:
		return ST_BRANCH_IRET;
	default:
		return ST_BRANCH_JUMP;
	}
}

static bool is_on_true_path(StFlow *flow, StImplied *implied)
{
	if (!st_unit_has_return_stack(&flow->unit) || st_implied_arrive(implied))
		return true;
	st_flow_lose(flow, ST_LOSS_MISSING_CODE);
	return false;
}

static void take_range(StFlow *flow, StImplied *implied, const ocsd_generic_trace_elem *element)
{
	if (!is_on_true_path(flow, implied))
		return;
	bool is_branch = element->last_i_type == OCSD_INSTR_BR ||
			 element->last_i_type == OCSD_INSTR_BR_INDIRECT;
	StRange range = {
		.start = element->st_addr,
		.end = element->en_addr,
		.instructions = element->num_instr_range,
		.last_bytes = element->last_instr_sz,
		.branches = is_branch && element->last_instr_exec,
		.is_conditional = element->last_instr_cond,
		.is_a64 = element->isa == ocsd_isa_aarch64,
		.branch = branch_kind(element->last_i_subtype),
	};
	st_flow_range(flow, &range);
	if (range.branches)
		st_implied_branch(implied, range.branch == ST_BRANCH_CALL,
				  element->last_i_type == OCSD_INSTR_BR_INDIRECT);
	/* OpenCSD lets a BL be "not taken", as when a kernel has patched itself since the dump. */
	if (G_UNLIKELY(is_branch && range.is_a64 && !range.branches && !range.is_conditional))
		st_flow_lose(flow, ST_LOSS_MISMATCH);
}

static void take_exception(StFlow *flow, const ocsd_generic_trace_elem *element)
{
	/* The numbers of SVC, and of HVC and SMC where they share one. */
	enum { CALL_V4 = 2, CALL_V7 = 10, CALL_M = 11 };
	const StUnit *unit = &flow->unit;
	unsigned call = st_unit_is_v7(unit) ? CALL_V7 : CALL_V4;
	if (unit->profile == 'M')
		call = CALL_M;
	if (!element->excep_data_marker)
		st_flow_exception(flow, element->exception_number == call,
				  element->excep_ret_addr ? element->en_addr : 0);
}

static void take_context(StFlow *flow, const ocsd_pe_context *context)
{
	/* Armv7's CONTEXTIDR has the ASID in its low byte. */
	bool has_asid = st_unit_is_v7(&flow->unit) && context->context_id > 0xff;
	if (flow->unit.thread_is_vmid && context->vmid_valid)
		st_flow_context(flow, context->vmid);
	else if (!flow->unit.thread_is_vmid && context->ctxt_id_valid)
		st_flow_context(flow, context->context_id >> (has_asid ? 8 : 0));
	else
		st_flow_context(flow, flow->context);
}

static void take_lost_sync(StFlow *flow, unsync_info_t why)
{
	if (why == UNSYNC_OVERFLOW)
		st_flow_lose(flow, LOSS_OVERFLOW);
	else if (why == UNSYNC_BAD_PACKET)
		st_flow_lose(flow, ST_LOSS_DAMAGE);
	else if (flow->state != ST_FLOW_OFF)
		st_flow_lose(flow, "trace is discontinuous");
}

static void take_timestamp(StFlow *flow, uint64_t ticks)
{
	StUnitHost *host = flow->group->host;
	host->recording->timestamps++;
	st_steps_stamp(&flow->steps, host->to_ns ? host->to_ns(host, ticks) : (int64_t)ticks);
}

void st_elements_take(StFlow *flow, StImplied *implied, const ocsd_generic_trace_elem *element)
{
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		take_range(flow, implied, element);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		if (is_on_true_path(flow, implied))
			st_flow_missing(flow, element->st_addr);
		st_implied_miss(implied);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		take_exception(flow, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
		st_flow_exception_return(flow);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		take_context(flow, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		if (element->trace_on_reason == TRACE_ON_OVERFLOW)
			st_flow_lose(flow, LOSS_OVERFLOW);
		st_flow_pause(flow);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		take_lost_sync(flow, element->unsync_eot_info);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		st_flow_lose(flow, "branches were not traced");
		break;
	case OCSD_GEN_TRC_ELEM_MEMTRANS:
		if (element->mem_trans == OCSD_MEM_TRANS_FAIL)
			st_flow_lose(flow, "a transaction was rolled back");
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		take_timestamp(flow, element->timestamp);
		break;
	default:
		break;
	}
}

/* A packet that resolves nothing. Those that OpenCSD does not know end in a reset anyway. */
static bool hold(StPacketWatch *watch, const ocsd_etmv4_i_pkt *packet)
{
	StBacklog *backlog = &watch->backlog;
	switch ((unsigned)packet->type) {
	case ETM4_PKT_I_ATOM_F6 ... ETM4_PKT_I_ATOM_F3:
		return st_backlog_add(backlog, ST_HELD_ATOMS, packet->atom.num);
	case ETM4_PKT_I_CTXT:
		return st_backlog_add(backlog, ST_HELD_CONTEXT, 0);
	case ETM4_PKT_I_ADDR_CTXT_L_32IS0 ... ETM4_PKT_I_ADDR_CTXT_L_64IS1:
		return st_backlog_add(backlog, ST_HELD_CONTEXT, 0) &&
		       st_backlog_add(backlog, ST_HELD_ADDRESS, 0);
	case ETM4_PKT_I_ADDR_MATCH ... ETM4_PKT_I_ADDR_L_64IS1:
		return st_backlog_add(backlog, ST_HELD_ADDRESS, 0);
	case ETM4_PKT_I_EXCEPT:
		return st_backlog_add(backlog, ST_HELD_EXCEPTION, 0);
	case ETM4_PKT_I_Q:
		return packet->Q_pkt.addr_present
			       ? st_backlog_add(backlog, ST_HELD_Q_WITH_ADDRESS, 1)
			       : st_backlog_add(backlog, ST_HELD_Q, 0);
	case ETE_PKT_I_SRC_ADDR_MATCH ... ETE_PKT_I_SRC_ADDR_L_64IS1:
		return st_backlog_add(backlog, ST_HELD_SOURCE_ADDRESS, 1);
	case ETM4_PKT_I_FUNC_RET:
		return st_backlog_add(backlog, ST_HELD_OTHER_P0, 1);
	case ETE_PKT_I_PE_RESET:
		return st_backlog_add(backlog, ST_HELD_OTHER_P0, 0);
	case ETE_PKT_I_TRANS_ST:
		return watch->transactions_are_p0 ? st_backlog_add(backlog, ST_HELD_OTHER_P0, 1)
						  : st_backlog_add(backlog, ST_HELD_OTHER, 0);
	case ETM4_PKT_I_TRACE_ON:
	case ETM4_PKT_I_EXCEPT_RTN:
	case ETE_PKT_I_TRANS_COMMIT:
	case ETE_PKT_I_TRANS_FAIL:
		return st_backlog_add(backlog, ST_HELD_OTHER, 0);
	case ETM4_PKT_I_TIMESTAMP:
	case ETM4_PKT_I_CCNT_F2 ... ETM4_PKT_I_CCNT_F3:
	case ETM4_PKT_I_EVENT:
	case ETE_PKT_I_TS_MARKER:
		return st_backlog_add(backlog, ST_HELD_LASTING, 0);
	default:
		return true;
	}
}

static bool follow_speculation(StPacketWatch *watch, const ocsd_etmv4_i_pkt *packet)
{
	StBacklog *backlog = &watch->backlog;
	if (watch->state == ST_WATCH_NO_SYNC && packet->type == ETM4_PKT_I_ASYNC)
		watch->state = ST_WATCH_NO_INFO;
	if (watch->state != ST_WATCH_DECODING)
		return true;

	switch ((unsigned)packet->type) {
	case ETM4_PKT_I_COMMIT:
		return st_backlog_commit(backlog, packet->commit_elements);
	case ETM4_PKT_I_CANCEL_F1:
		return st_backlog_cancel(backlog, packet->cancel_elements);
	case ETM4_PKT_I_CANCEL_F1_MISPRED ... ETM4_PKT_I_CANCEL_F3:
		return (!packet->atom.num ||
			st_backlog_add(backlog, ST_HELD_ATOMS, packet->atom.num)) &&
		       st_backlog_cancel(backlog, packet->cancel_elements) &&
		       st_backlog_mispredict(backlog);
	case ETM4_PKT_I_DISCARD:
	case ETM4_PKT_I_OVERFLOW:
		watch->state = ST_WATCH_NO_SYNC;
		return true;
	default:
		return hold(watch, packet);
	}
}

static bool is_safe(StPacketWatch *watch, const ocsd_etmv4_i_pkt *packet)
{
	if (G_UNLIKELY(packet->type == ETM4_PKT_I_TRACE_INFO)) {
		uint32_t depth =
			packet->pkt_valid.bits.spec_depth_valid ? packet->curr_spec_depth : 0;
		if (depth > watch->backlog.most)
			return false;
		if (watch->state == ST_WATCH_NO_INFO) {
			st_backlog_restart(&watch->backlog, depth);
			watch->state = ST_WATCH_DECODING;
		}
		return true;
	}
	/* A unit that does not speculate has nothing to commit, cancel or correct. */
	if (G_LIKELY(!watch->backlog.most))
		return packet->type < ETM4_PKT_I_COMMIT || packet->type > ETM4_PKT_I_CANCEL_F3;
	return follow_speculation(watch, packet);
}

/* Anything but padding before a unit's first A-sync packet is the rest of overwritten trace. */
static void watch_start(StPacketWatch *watch, const ocsd_etmv4_i_pkt *packet, const uint8_t *bytes,
			size_t size)
{
	enum { IGNORE_PACKET = 0x70 };
	watch->has_synchronised = packet->type == ETM4_PKT_I_ASYNC;
	for (size_t i = 0; packet->type == ETM4_PKT_I_NOTSYNC && i < size; i++)
		watch->recording->lacks_start |= bytes[i] && bytes[i] != IGNORE_PACKET;
}

void st_elements_watch(const void *context, ocsd_datapath_op_t operation,
		       ocsd_trc_index_t index G_GNUC_UNUSED, const void *packet, uint32_t size,
		       const uint8_t *bytes)
{
	StPacketWatch *watch = (StPacketWatch *)context;
	ocsd_etmv4_i_pkt *parsed = (ocsd_etmv4_i_pkt *)packet;
	if (operation == OCSD_OP_RESET)
		watch->state = ST_WATCH_NO_SYNC;
	if (operation != OCSD_OP_DATA || !size)
		return;
	if (G_UNLIKELY(!watch->has_synchronised))
		watch_start(watch, parsed, bytes, size);
	st_implied_header(&watch->implied, bytes[0]);

	/* OpenCSD 1.3 crashes on some damage. Its decoder is given this same packet next. */
	if (!is_safe(watch, parsed))
		parsed->type = ETM4_PKT_I_BAD_SEQUENCE;
}

#endif
