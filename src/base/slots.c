#include "base/slots.h"

void st_slots_init(StSlots *slots, size_t slot_bytes, GDestroyNotify clear)
{
	*slots = (StSlots){.slot_bytes = slot_bytes, .clear = clear};
}

void st_slots_clear(StSlots *slots)
{
	for (size_t i = 0; slots->clear && i < slots->count; i++)
		if (slots->all[i])
			slots->clear(slots->all[i]);
	for (size_t i = 0; i < slots->count; i++)
		g_free(slots->all[i]);
	g_free(slots->all);
}

G_GNUC_NO_INLINE void *st_slots_add(StSlots *slots, size_t index)
{
	if (index >= slots->capacity) {
		slots->capacity = MAX(index + 1, 2 * slots->capacity);
		slots->all = g_renew(void *, slots->all, slots->capacity);
	}
	while (slots->count <= index)
		slots->all[slots->count++] = NULL;
	return slots->all[index] = g_malloc0(slots->slot_bytes);
}
