/* The least that a waiting process costs. */
#include <unistd.h>

int main(void)
{
    return pause();
}
