#include "base/relay.h"

#include <pthread.h>
#include <signal.h>

/* These are not GLib's locks, which ThreadSanitizer cannot see. */
struct StRelay {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t n_passed, n_given_back;
	bool has_started, is_closed, is_draining;
	pthread_t thread;
	void (*work)(StRelay *relay, void *data);
	void *data;
};

static void *run(void *data)
{
	StRelay *relay = data;
	pthread_mutex_lock(&relay->lock);
	relay->has_started = true;
	pthread_cond_broadcast(&relay->changed);
	pthread_mutex_unlock(&relay->lock);
	relay->work(relay, relay->data);
	return NULL;
}

StRelay *st_relay_new(void (*work)(StRelay *relay, void *data), void *data)
{
	StRelay *relay = g_new(StRelay, 1);
	*relay = (StRelay){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .work = work,
			   .data = data};
	sigset_t all, original;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &original);
	int failure = pthread_create(&relay->thread, NULL, run, relay);
	pthread_sigmask(SIG_SETMASK, &original, NULL);
	if (failure) {
		g_free(relay);
		return NULL;
	}
	/* A reader may fork next. A starting thread holds locks of AddressSanitizer's that the
	   child would inherit, and wait on for ever. */
	pthread_mutex_lock(&relay->lock);
	while (!relay->has_started)
		pthread_cond_wait(&relay->changed, &relay->lock);
	pthread_mutex_unlock(&relay->lock);
	return relay;
}

void st_relay_free(StRelay *relay)
{
	st_relay_close(relay);
	pthread_join(relay->thread, NULL);
	g_free(relay);
}

static uint64_t count_waiting(const StRelay *relay)
{
	return relay->n_passed - relay->n_given_back;
}

static void unlock(StRelay *relay, bool wakes_other)
{
	if (wakes_other)
		pthread_cond_broadcast(&relay->changed);
	pthread_mutex_unlock(&relay->lock);
}

void st_relay_close(StRelay *relay)
{
	pthread_mutex_lock(&relay->lock);
	relay->is_closed = true;
	unlock(relay, true);
}

int st_relay_to_fill(StRelay *relay)
{
	pthread_mutex_lock(&relay->lock);
	while (count_waiting(relay) == ST_RELAY_BUFFERS && !relay->is_closed)
		pthread_cond_wait(&relay->changed, &relay->lock);
	int place = relay->is_closed ? -1 : (int)(relay->n_passed % ST_RELAY_BUFFERS);
	unlock(relay, false);
	return place;
}

void st_relay_pass(StRelay *relay)
{
	pthread_mutex_lock(&relay->lock);
	relay->n_passed++;
	unlock(relay, count_waiting(relay) == ST_RELAY_BUFFERS / 2);
}

void st_relay_drain(StRelay *relay)
{
	pthread_mutex_lock(&relay->lock);
	relay->is_draining = true;
	pthread_cond_broadcast(&relay->changed);
	while (count_waiting(relay))
		pthread_cond_wait(&relay->changed, &relay->lock);
	relay->is_draining = false;
	unlock(relay, false);
}

int st_relay_to_use(StRelay *relay)
{
	pthread_mutex_lock(&relay->lock);
	while (!count_waiting(relay) && !relay->is_closed)
		pthread_cond_wait(&relay->changed, &relay->lock);
	int place = count_waiting(relay) ? (int)(relay->n_given_back % ST_RELAY_BUFFERS) : -1;
	unlock(relay, false);
	return place;
}

void st_relay_give_back(StRelay *relay)
{
	pthread_mutex_lock(&relay->lock);
	relay->n_given_back++;
	unlock(relay, count_waiting(relay) == (relay->is_draining ? 0 : ST_RELAY_BUFFERS / 2));
}
