#include "write/explain/account.h"

#include "write/store/cursor.h"
#include "write/tree.h"

/* As parts of the call that is explained: a wait that is followed, and an item that is listed. */
#define LONG_WAIT_PARTS 20
#define LISTED_PARTS 100
#define MAX_CHAIN 8

/* A walk through one track's calls and states, side by side. */
typedef struct {
	const StAccountStores *stores;
	int64_t whole_ns; /* Of the call that is explained. */
	unsigned chain;	  /* How many wakers lie between that call and this track. */
	StAccount *account;

	StCursor *calls;
	StEvent next; /* The next entry or exit, if `has_next`. */
	bool has_next;
	int64_t now_ns;
	StTree tree; /* Of stacks. A label is a function's index. */
	uint32_t at;
	GPtrArray *functions; /* By node. */
	GArray *times;	      /* Of StStateTimes, by node. */
} Walk;

static void item_free(StAccountItem *item)
{
	g_ptr_array_unref(item->stack);
	g_free(item->wait_memory);
	g_clear_pointer(&item->waker, st_account_free);
	g_free(item);
}

void st_account_free(StAccount *account)
{
	g_ptr_array_unref(account->items);
	g_free(account);
}

static void descend(Walk *walk, const StFunction *function)
{
	walk->at = st_tree_child(&walk->tree, walk->at, function->index);
	if (walk->at == walk->functions->len)
		g_ptr_array_add(walk->functions, (void *)function);
}

static void read_next(Walk *walk)
{
	const StEvent *event = st_cursor_next(walk->calls);
	walk->has_next = event != NULL;
	if (event)
		walk->next = *event;
}

/* Takes the entries and exits up to `time_ns`, with those at that very time. */
static void follow_calls(Walk *walk, int64_t time_ns)
{
	for (; walk->has_next && walk->next.time_ns <= time_ns; read_next(walk)) {
		if (walk->next.kind == ST_EVENT_ENTER)
			descend(walk, walk->next.function);
		else if (walk->next.kind == ST_EVENT_LEAVE && walk->at)
			walk->at = walk->tree.nodes[walk->at].parent;
	}
}

/* Gives each stack its part of the time from now to `until_ns`. */
static void spend(Walk *walk, StState state, int64_t until_ns)
{
	while (walk->now_ns < until_ns) {
		follow_calls(walk, walk->now_ns);
		int64_t next_ns = walk->has_next ? MIN(walk->next.time_ns, until_ns) : until_ns;
		g_array_set_size(walk->times, walk->tree.count);
		g_array_index(walk->times, StStateTimes, walk->at).ns[state] +=
			next_ns - walk->now_ns;
		walk->now_ns = next_ns;
	}
}

static StAccountItem *add_item(Walk *walk, StState state, int64_t duration_ns, uint32_t node)
{
	StAccountItem *item = g_new(StAccountItem, 1);
	*item = (StAccountItem){state, duration_ns, g_ptr_array_new()};
	size_t depth = 0;
	for (uint32_t at = node; at; at = walk->tree.nodes[at].parent)
		depth++;
	g_ptr_array_set_size(item->stack, (int)depth);
	for (uint32_t at = node; at; at = walk->tree.nodes[at].parent)
		item->stack->pdata[--depth] = walk->functions->pdata[at];
	g_ptr_array_add(walk->account->items, item);
	return item;
}

static StAccount *walk_track(Walk *walk, const StTrack *track, int64_t start_ns, int64_t end_ns,
			     const uint64_t *entry_number);

static void add_long_wait(Walk *walk, const StEvent *wait, int64_t until_ns)
{
	follow_calls(walk, walk->now_ns);
	StAccountItem *item = add_item(walk, ST_STATE_BLOCKED, until_ns - walk->now_ns, walk->at);
	item->is_long_wait = true;
	item->wait = *wait;
	item->wait_memory = st_event_keep(&item->wait);
	int64_t woken_ns = MIN(wait->wake_ns, until_ns);
	if (wait->peer && walk->chain < MAX_CHAIN && woken_ns > walk->now_ns)
		item->waker = walk_track(&(Walk){walk->stores, walk->whole_ns, walk->chain + 1},
					 wait->peer, walk->now_ns, woken_ns, NULL);
	walk->now_ns = until_ns;
}

static void follow_states(Walk *walk)
{
	StAccount *account = walk->account;
	g_autoptr(StCursor) states = st_cursor_new(walk->stores->states, account->track);
	st_cursor_seek_time(states, account->start_ns);
	while (walk->now_ns < account->end_ns) {
		const StEvent *change = st_cursor_next(states);
		StState state = change ? change->past_state : ST_STATE_UNKNOWN;
		int64_t until_ns = change ? MIN(change->time_ns, account->end_ns) : account->end_ns;
		int64_t duration_ns = until_ns - walk->now_ns;
		account->times.ns[state] += duration_ns;
		if (state == ST_STATE_BLOCKED && duration_ns > walk->whole_ns / LONG_WAIT_PARTS)
			add_long_wait(walk, change, until_ns);
		else
			spend(walk, state, until_ns);
	}
}

static int64_t time_of(const Walk *walk, uint32_t node, StState state)
{
	return g_array_index(walk->times, StStateTimes, node).ns[state];
}

/* Adds up the stacks that end in one function. */
static void list_functions(Walk *walk, StState state)
{
	typedef struct {
		int64_t total_ns;
		uint32_t heaviest;
	} Sum;
	g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) sums = g_ptr_array_new_with_free_func(g_free);
	for (uint32_t node = 0; node < walk->times->len; node++) {
		Sum *sum = g_hash_table_lookup(by_function, walk->functions->pdata[node]);
		if (!sum) {
			g_ptr_array_add(sums, sum = g_memdup2(&(Sum){0, node}, sizeof(Sum)));
			g_hash_table_insert(by_function, walk->functions->pdata[node], sum);
		}
		sum->total_ns += time_of(walk, node, state);
		if (time_of(walk, node, state) > time_of(walk, sum->heaviest, state))
			sum->heaviest = node;
	}
	for (size_t i = 0; i < sums->len; i++) {
		const Sum *sum = sums->pdata[i];
		if (sum->total_ns > walk->whole_ns / LISTED_PARTS)
			add_item(walk, state, sum->total_ns, sum->heaviest);
		else
			walk->account->rest_ns += sum->total_ns;
	}
}

static int longest_first(const void *left, const void *right)
{
	const StAccountItem *a = *(StAccountItem *const *)left, *b = *(StAccountItem *const *)right;
	return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

/* Goes to the account's start: to the entry that has this number, or into the open calls. */
static void start_calls(Walk *walk, const uint64_t *entry_number)
{
	if (entry_number)
		st_cursor_seek(walk->calls, *entry_number);
	else
		st_cursor_seek_time(walk->calls, walk->now_ns);
	for (uint32_t depth = 0; !entry_number && depth < st_cursor_depth(walk->calls); depth++) {
		const StEvent *entry = st_cursor_read_entry(walk->calls, depth, NULL);
		if (entry)
			descend(walk, entry->function);
	}
	read_next(walk);
}

static StAccount *walk_track(Walk *walk, const StTrack *track, int64_t start_ns, int64_t end_ns,
			     const uint64_t *entry_number)
{
	walk->calls = st_cursor_new(walk->stores->calls, track);
	walk->functions = g_ptr_array_new();
	walk->times = g_array_new(FALSE, TRUE, sizeof(StStateTimes));
	st_tree_init(&walk->tree, false);
	g_ptr_array_add(walk->functions, NULL);
	walk->now_ns = start_ns;
	walk->account = g_new(StAccount, 1);
	*walk->account =
		(StAccount){track, start_ns, end_ns,
			    .items = g_ptr_array_new_with_free_func((GDestroyNotify)item_free)};

	start_calls(walk, entry_number);
	follow_states(walk);
	for (StState state = 0; state < ST_STATES; state++)
		list_functions(walk, state);
	g_ptr_array_sort(walk->account->items, longest_first);
	st_tree_clear(&walk->tree);
	g_array_unref(walk->times);
	g_ptr_array_unref(walk->functions);
	st_cursor_free(walk->calls);
	return walk->account;
}

StAccount *st_account_new(const StAccountStores *stores, const StEvent *leave,
			  uint64_t entry_number)
{
	return walk_track(&(Walk){stores, leave->time_ns - leave->start_ns}, leave->track,
			  leave->start_ns, leave->time_ns, &entry_number);
}
