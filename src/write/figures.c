#include "write/figures.h"

char *st_figure_time(char cell[static ST_CELL_BYTES], char sign, int64_t time_ns, StTimeUnit unit)
{
	*cell = sign;
	char *number = cell + (sign != 0);
	*(unit == ST_TIME_NS ? st_put_duration : st_put_i64)(number, time_ns) = '\0';
	g_strchug(number);
	return cell;
}

char *st_figure_count(char cell[static ST_CELL_BYTES], int64_t count)
{
	*st_put_i64(cell, count) = '\0';
	return cell;
}

/* Samples beside a count of instructions have real periods; a counted record has none. */
static StTimeUnit unit_of_time(StWeight weight, StTimeUnit unit)
{
	return st_weight_is_sampled(weight) && unit != ST_TIME_RECORDS ? ST_TIME_NS : unit;
}

char *st_figure_weight(char cell[static ST_CELL_BYTES], int64_t value, bool has_untimed,
		       StWeight weight, StTimeUnit unit)
{
	if (weight == ST_WEIGHT_CALLS || weight == ST_WEIGHT_SAMPLES)
		return st_figure_count(cell, value);
	return st_figure_time(cell, has_untimed ? '~' : 0, value, unit_of_time(weight, unit));
}

char *st_figure_share(char cell[static ST_CELL_BYTES], int64_t part, int64_t whole)
{
	int hundredths = whole ? (int)(1e4 * (double)MIN(part, whole) / (double)whole + 0.5) : 0;
	g_snprintf(cell, ST_CELL_BYTES, "%d.%02d%%", hundredths / 100, hundredths % 100);
	return cell;
}

const char *st_figure_unit(StWeight weight, StTimeUnit unit)
{
	if (weight == ST_WEIGHT_CALLS || weight == ST_WEIGHT_SAMPLES)
		return weight == ST_WEIGHT_CALLS ? "calls" : "samples";
	return st_time_unit_names[unit_of_time(weight, unit)];
}

const char *st_figure_meaning(StWeight weight, StTimeUnit unit)
{
	switch (weight) {
	case ST_WEIGHT_TIME:
		return unit == ST_TIME_NS ? NULL : st_time_unit_names[unit];
	case ST_WEIGHT_CALLS:
	case ST_WEIGHT_SAMPLES:
		return st_figure_unit(weight, unit);
	case ST_WEIGHT_SAMPLED_TIME:
		return "time estimated from samples";
	case ST_WEIGHT_RUNNING:
		return "running time";
	case ST_WEIGHT_WAITING:
		return "waiting time";
	}
	g_assert_not_reached();
}
