// An exception that passes through several calls of one function, and is caught by each in turn.
static volatile int sink;

extern "C" __attribute__((noipa)) void tidy()
{
	sink = 1;
}

extern "C" __attribute__((noipa)) void caught()
{
	sink = 2;
}

struct Guard {
	~Guard()
	{
		tidy();
	}
};

extern "C" __attribute__((noipa)) void descend(int level)
{
	if (level == 4)
		throw level;
	if (level == 1) {
		try {
			descend(level + 1);
		} catch (int) {
			caught();
		}
	} else if (level == 2) {
		Guard guard;
		descend(level + 1);
	} else {
		descend(level + 1);
	}
	sink = 3;
}

int main()
{
	descend(0);
	return sink - 3;
}
