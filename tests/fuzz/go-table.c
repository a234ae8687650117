/* Go's .gopclntab. */
#include "symbols/go.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	StGoTable table = st_go_table_parse(st_bytes(data, size));
	for (uint32_t i = 0; i < MIN(table.n_functions, 64); i++) {
		StGoFunction function = st_go_function_at_index(&table, i);
		g_assert_cmpuint(strlen(function.name), <=, size);
		uint64_t last = function.end - 1;
		if (st_go_function_find(&table, last, &function))
			g_assert_cmpint(st_go_frame_bytes(&table, &function, last), >=, -1);
	}
	return 0;
}
