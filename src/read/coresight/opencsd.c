#include "read/coresight/opencsd.h"

#if ST_WITH_OPENCSD

#include "read/coresight/elements.h"

/* Bounds the steps that one call can give. */
#define PIECE_BYTES 256
#define TRACE_IDS 128
#define TRCIDR0_COMMTRANS (1U << 30)

struct StTree {
	dcd_tree_handle_t handle;
	StFlowGroup *group;
	StFraming framing;
	GArray *units;
	StFlow *flows[TRACE_IDS];
	StPacketWatch watches[TRACE_IDS];
	ocsd_trc_index_t index;
	bool is_waiting; /* It holds decoded elements. */
	bool is_ending;	 /* It must not be asked to wait. */
	bool is_probing, has_probed;
	uint64_t probed_ticks;
};

static size_t slot_of(const StTree *tree, uint8_t id)
{
	return tree->framing == ST_FRAMING_NONE ? 0 : id % TRACE_IDS;
}

static StFlow *find_flow(StTree *tree, uint8_t id)
{
	bool is_alone = tree->framing == ST_FRAMING_NONE;
	StFlow **flow = &tree->flows[slot_of(tree, id)];
	for (size_t i = 0; G_UNLIKELY(!*flow) && i < tree->units->len; i++) {
		const StUnit *unit = &g_array_index(tree->units, StUnit, i);
		if (is_alone || st_unit_id(unit) == id)
			*flow = st_flow_new(tree->group, unit);
	}
	return *flow;
}

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
			  const ocsd_mem_space_acc_t space G_GNUC_UNUSED, const uint8_t id,
			  const uint32_t wanted, uint8_t *bytes)
{
	StTree *tree = (StTree *)context;
	const StFlow *flow = tree->is_probing ? NULL : find_flow(tree, id);
	size_t size;
	const uint8_t *code = flow ? st_flow_borrow_code(flow, address, &size) : NULL;
	if (!code)
		return 0;
	size = MIN(size, wanted);
	memcpy(bytes, code, size);
	return size;
}

static ocsd_datapath_resp_t take_element(const void *context,
					 const ocsd_trc_index_t index G_GNUC_UNUSED,
					 const uint8_t id, const ocsd_generic_trace_elem *element)
{
	StTree *tree = (StTree *)context;
	ocsd_gen_trc_elem_t type = element->elem_type;
	if (G_UNLIKELY(tree->is_probing)) {
		if (type == OCSD_GEN_TRC_ELEM_TIMESTAMP && !tree->has_probed) {
			tree->has_probed = true;
			tree->probed_ticks = element->timestamp;
		}
		return OCSD_RESP_CONT;
	}
	/* Every unit gets this one, even those that never wrote. */
	StFlow *flow = type == OCSD_GEN_TRC_ELEM_EO_TRACE ? NULL : find_flow(tree, id);
	if (!flow)
		return OCSD_RESP_CONT;

	st_elements_take(flow, &tree->watches[slot_of(tree, id)].implied, element);
	/* What comes after a timestamp may run code that is mapped only at that time. */
	return type == OCSD_GEN_TRC_ELEM_TIMESTAMP && !tree->is_ending ? OCSD_RESP_WAIT
								       : OCSD_RESP_CONT;
}

/* To OpenCSD the depth is signed. No core comes near this limit. */
static uint32_t speculation_depth(const StUnit *unit)
{
	return MIN(unit->registers[ST_TRCIDR8], UINT16_MAX);
}

static ocsd_err_t create_decoder(StTree *tree, const StUnit *unit)
{
	const uint32_t *r = unit->registers;
	ocsd_core_profile_t profile = profile_CortexA;
	if (unit->profile != 'A')
		profile = unit->profile == 'M' ? profile_CortexM : profile_CortexR;
	/* The newest architecture's branches, such as RETAA, are undefined on the older ones. */
	ocsd_arch_version_t arch = unit->profile == 'M' ? ARCH_V8 : ARCH_AA64;
	/*
	 * OpenCSD's ETE decoder is its ETMv4 decoder with the version from TRCDEVARCH. Only under
	 * the second name does the C API of 1.3 let its packets be watched.
	 */
	uint32_t ete_version = (r[ST_TRCDEVARCH] >> 12 & 0xf) << 8 | (r[ST_TRCDEVARCH] >> 16 & 0xf)
									     << 4;
	uint32_t idr1 = unit->protocol == ST_UNIT_ETE ? ete_version : r[ST_TRCIDR1];
	uint32_t idr8 = speculation_depth(unit);
	const ocsd_etmv4_cfg etm4 = {
		r[ST_TRCIDR0],	   idr1,	   r[ST_TRCIDR2],  idr8,	   r[ST_TRCIDR9],
		r[ST_TRCIDR10],	   r[ST_TRCIDR11], r[ST_TRCIDR12], r[ST_TRCIDR13], r[ST_TRCCONFIGR],
		r[ST_TRCTRACEIDR], arch,	   profile};
	const ocsd_etmv3_cfg etm3 = {r[ST_ETMIDR],	r[ST_ETMCR], r[ST_ETMCCER],
				     r[ST_ETMTRACEIDR], ARCH_V7,     profile};
	const ocsd_ptm_cfg ptm = {r[ST_ETMIDR],	     r[ST_ETMCR], r[ST_ETMCCER],
				  r[ST_ETMTRACEIDR], ARCH_V7,	  profile};
	const struct {
		const char *name;
		const void *config;
	} decoders[] = {
		[ST_UNIT_ETM4] = {OCSD_BUILTIN_DCD_ETMV4I, &etm4},
		[ST_UNIT_ETE] = {OCSD_BUILTIN_DCD_ETMV4I, &etm4},
		[ST_UNIT_ETM3] = {OCSD_BUILTIN_DCD_ETMV3, &etm3},
		[ST_UNIT_PTM] = {OCSD_BUILTIN_DCD_PTM, &ptm},
	};
	/* Left to recover by itself, the decoder goes on to use the elements that it has freed. */
	int flags = OCSD_CREATE_FLG_FULL_DECODER | OCSD_OPFLG_PKTPROC_UNSYNC_ON_BAD_PKTS |
		    OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS;
	unsigned char id;
	return ocsd_dt_create_decoder(tree->handle, decoders[unit->protocol].name, flags,
				      decoders[unit->protocol].config, &id);
}

static bool check(ocsd_err_t status, GError **error)
{
	char text[256] = "";
	if (status == OCSD_OK)
		return true;
	ocsd_err_str(status, text, sizeof(text));
	return st_fail(error, ST_ERROR_UNSUPPORTED, "OpenCSD refuses the trace units' set-up: %s",
		       g_strstrip(text));
}

static bool add_units(StTree *tree, const StUnit *units, size_t n_units, GError **error)
{
	bool is_taken[TRACE_IDS] = {false};
	for (size_t i = 0; i < n_units; i++) {
		const StUnit *unit = &units[i];
		unsigned id = st_unit_id(unit);
		if (tree->framing != ST_FRAMING_NONE &&
		    (!id || id > ST_UNIT_LAST_ID || is_taken[id]))
			return st_fail(error, ST_ERROR_FORMAT,
				       "the trace id 0x%x is reserved, or is given to two units",
				       id);
		is_taken[id] = true;
		if (!check(create_decoder(tree, unit), error))
			return false;
		StPacketWatch *watch = &tree->watches[slot_of(tree, id)];
		st_backlog_init(&watch->backlog, speculation_depth(unit));
		watch->recording = tree->group->host->recording;
		watch->transactions_are_p0 = !(unit->registers[ST_TRCIDR0] & TRCIDR0_COMMTRANS);
		if (!st_unit_is_v7(unit) &&
		    !check(ocsd_dt_attach_packet_callback(tree->handle, slot_of(tree, id),
							  OCSD_C_API_CB_PKT_MON, st_elements_watch,
							  watch),
			   error))
			return false;
	}
	g_array_append_vals(tree->units, units, n_units);
	return true;
}

StTree *st_tree_new(StFlowGroup *group, StFraming framing, const StUnit *units, size_t n_units,
		    GError **error)
{
	if (!n_units) {
		st_fail(error, ST_ERROR_FORMAT, "it has trace, but no trace unit with a valid id");
		return NULL;
	}
	if (framing == ST_FRAMING_NONE && n_units != 1) {
		st_fail(error, ST_ERROR_FORMAT, "%zu trace units share a buffer that has no frames",
			n_units);
		return NULL;
	}
	StTree *tree = g_new0(StTree, 1);
	tree->group = group;
	tree->framing = framing;
	tree->units = g_array_new(FALSE, FALSE, sizeof(StUnit));
	/* Linux writes four frame synchronisation packets where a buffer has wrapped. */
	tree->handle = ocsd_create_dcd_tree(
		framing == ST_FRAMING_NONE ? OCSD_TRC_SRC_SINGLE : OCSD_TRC_SRC_FRAME_FORMATTED,
		framing <= ST_FRAMING_MEMORY
			? OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC
			: OCSD_DFRMTR_HAS_FSYNCS | OCSD_DFRMTR_HAS_HSYNCS);
	if (check(tree->handle ? OCSD_OK : OCSD_ERR_MEM, error) &&
	    add_units(tree, units, n_units, error) &&
	    check(ocsd_dt_add_callback_trcid_mem_acc(tree->handle, 0, UINT64_MAX,
						     OCSD_MEM_SPACE_ANY, read_code, tree),
		  error) &&
	    check(ocsd_dt_set_gen_elem_outfn(tree->handle, take_element, tree), error))
		return tree;
	st_tree_free(tree);
	return NULL;
}

void st_tree_free(StTree *tree)
{
	ocsd_destroy_dcd_tree(tree->handle);
	for (size_t i = 0; i < TRACE_IDS; i++)
		st_backlog_clear(&tree->watches[i].backlog);
	g_array_unref(tree->units);
	g_free(tree);
}

static ocsd_datapath_resp_t operate(StTree *tree, ocsd_datapath_op_t operation)
{
	return ocsd_dt_process_data(tree->handle, operation, 0, 0, NULL, NULL);
}

bool st_tree_decode(StTree *tree, StBytes *bytes)
{
	/* OpenCSD takes only whole multiples of this many bytes. */
	static const size_t grains[] = {[ST_FRAMING_NONE] = 1,
					[ST_FRAMING_MEMORY] = OCSD_DFRMTR_FRAME_SIZE,
					[ST_FRAMING_PORT] = 4,
					[ST_FRAMING_DSTREAM] = 4};
	size_t grain = grains[tree->framing];
	uint32_t size = MIN(bytes->left, PIECE_BYTES) / grain * grain, used = 0;
	if (!size && !tree->is_waiting)
		return false;

	ocsd_datapath_resp_t response =
		tree->is_waiting ? operate(tree, OCSD_OP_FLUSH)
				 : ocsd_dt_process_data(tree->handle, OCSD_OP_DATA, tree->index,
							size, bytes->at, &used);
	bool is_stuck = !tree->is_waiting && !used && !OCSD_DATA_RESP_IS_WAIT(response);
	if (OCSD_DATA_RESP_IS_FATAL(response) || is_stuck) {
		for (size_t i = 0; !tree->is_probing && i < tree->group->flows->len; i++)
			st_flow_lose(tree->group->flows->pdata[i], ST_LOSS_DAMAGE);
		operate(tree, OCSD_OP_RESET);
		used = tree->is_waiting ? 0 : MAX(used / grain, 1) * grain;
	}
	tree->is_waiting = OCSD_DATA_RESP_IS_WAIT(response);
	tree->index += used;
	st_bytes_take(bytes, MIN(used, size));
	return true;
}

void st_tree_restart(StTree *tree)
{
	tree->is_ending = true;
	if (tree->is_waiting)
		operate(tree, OCSD_OP_FLUSH);
	operate(tree, OCSD_OP_EOT);
	operate(tree, OCSD_OP_RESET);
	tree->is_ending = tree->is_waiting = false;
}

bool st_tree_find_timestamp(StTree *tree, StBytes bytes, uint64_t *ticks)
{
	tree->is_probing = true;
	tree->has_probed = false;
	while (!tree->has_probed && st_tree_decode(tree, &bytes))
		;
	st_tree_restart(tree);
	tree->is_probing = false;
	*ticks = tree->probed_ticks;
	return tree->has_probed;
}

#else

StTree *st_tree_new(StFlowGroup *group G_GNUC_UNUSED, StFraming framing G_GNUC_UNUSED,
		    const StUnit *units G_GNUC_UNUSED, size_t n_units G_GNUC_UNUSED, GError **error)
{
	st_fail(error, ST_ERROR_UNSUPPORTED,
		"CoreSight needs OpenCSD: install libopencsd-dev and build with "
		"-DST_WITH_OPENCSD=ON");
	return NULL;
}

/* There is no tree to call these with. */

void st_tree_free(StTree *tree G_GNUC_UNUSED)
{
}

bool st_tree_decode(StTree *tree G_GNUC_UNUSED, StBytes *bytes G_GNUC_UNUSED)
{
	return false;
}

void st_tree_restart(StTree *tree G_GNUC_UNUSED)
{
}

bool st_tree_find_timestamp(StTree *tree G_GNUC_UNUSED, StBytes bytes G_GNUC_UNUSED,
			    uint64_t *ticks G_GNUC_UNUSED)
{
	return false;
}

#endif
