#include "cli/monitor.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define TICK_MS 100
#define PATIENCE_MS 2000
/* A process that has used less in that time is stuck. */
#define IDLE_CLOCKS (CLOCKS_PER_SEC / 1000)

struct StMonitor {
	StProgress *progress;
	bt_interrupter *interrupter;
	sigset_t original_mask, watched;
	int signals, stop; /* Descriptors. */
	int received;
	_Atomic bool is_interactive;
	_Atomic bool has_signal;
	sem_t started;
	GThread *thread;
};

/* Whether the sink has taken the terminal over. It waits for keys then, and is not stuck. */
static bool is_browsing(const StMonitor *monitor)
{
	struct termios modes;
	return monitor->is_interactive && !tcgetattr(STDOUT_FILENO, &modes) &&
	       !(modes.c_lflag & ICANON);
}

/* A source that waits in a read never looks at the interrupter; a sink may work for long. */
static void interrupt(StMonitor *monitor, int number)
{
	monitor->received = number;
	bt_interrupter_set(monitor->interrupter);
	pthread_sigmask(SIG_SETMASK, &monitor->original_mask, NULL);
	if (is_browsing(monitor))
		raise(number);
	for (clock_t before = clock();
	     !poll(&(struct pollfd){monitor->stop, POLLIN}, 1, PATIENCE_MS); before = clock())
		if (clock() - before < IDLE_CLOCKS && !is_browsing(monitor))
			raise(number);
}

static void *watch(void *data)
{
	StMonitor *monitor = data;
	sem_post(&monitor->started);
	struct pollfd waits[] = {{monitor->stop, POLLIN}, {monitor->signals, POLLIN}};
	while (poll(waits, 2, monitor->progress ? TICK_MS : -1) <= 0 || !waits[0].revents) {
		struct signalfd_siginfo info;
		if (waits[1].revents)
			monitor->has_signal = true;
		if (read(monitor->signals, &info, sizeof(info)) == sizeof(info))
			interrupt(monitor, (int)info.ssi_signo);
		else if (monitor->progress && !is_browsing(monitor))
			st_progress_update(monitor->progress);
	}
	return NULL;
}

StMonitor *st_monitor_start(const GPtrArray *paths)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction action;
		/* What nohup ignores stays ignored. */
		if (!sigaction(numbers[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&set, numbers[i]);
	}

	StMonitor *monitor = g_new0(StMonitor, 1);
	monitor->watched = set;
	pthread_sigmask(SIG_BLOCK, &set, &monitor->original_mask);
	monitor->progress = paths ? st_progress_new(paths) : NULL;
	monitor->interrupter = bt_interrupter_create();
	monitor->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	monitor->stop = eventfd(0, EFD_CLOEXEC);
	sem_init(&monitor->started, 0, 0);
	monitor->thread = g_thread_new("monitor", watch, monitor);
	/* A reader may fork next, which st_relay_new() explains. */
	sem_wait(&monitor->started);
	return monitor;
}

void st_monitor_expect_browsing(StMonitor *monitor)
{
	monitor->is_interactive = true;
}

const bt_interrupter *st_monitor_borrow_interrupter(const StMonitor *monitor)
{
	return monitor->interrupter;
}

bool st_monitor_is_interrupted(const StMonitor *monitor)
{
	/* The thread may not have run since the signal came. */
	sigset_t pending;
	sigpending(&pending);
	sigandset(&pending, &pending, &monitor->watched);
	return !sigisemptyset(&pending) || monitor->has_signal;
}

int st_monitor_stop(StMonitor *monitor)
{
	eventfd_write(monitor->stop, 1);
	g_thread_join(monitor->thread);
	pthread_sigmask(SIG_SETMASK, &monitor->original_mask, NULL);
	g_clear_pointer(&monitor->progress, st_progress_free);
	close(monitor->stop);
	close(monitor->signals);
	bt_interrupter_put_ref(monitor->interrupter);
	int received = monitor->received;
	g_free(monitor);
	return received;
}
