#include "node/scaling/forecast.h"

#include <math.h>
#include <string.h>

#define ERROR_MEMORY 0.7
/* A line through a sudden step points at the sky. */
#define MAX_GROWTH 1.2

static const int windows[FORECAST_MODELS] = {1, 4, 8, FORECAST_SAMPLES};

/* Least squares, with the newest sample at 0 and the next one at -1. */
static double extrapolate(const double *samples, int count)
{
    double middle = (count - 1) / 2.0, mean = 0, covariance = 0, variance = 0;
    for (int age = 0; age < count; age++) {
        mean += samples[age] / count;
        covariance += (age - middle) * samples[age];
        variance += (age - middle) * (age - middle);
    }
    return count > 1 ? mean - covariance / variance * (middle + 1) : mean;
}

double forecast_next(struct forecast *forecast, double rate)
{
    double *samples = forecast->samples, highest = 0;
    memmove(samples + 1, samples, sizeof forecast->samples - sizeof *samples);
    samples[0] = rate;
    for (int age = 0; age < FORECAST_SAMPLES; age++)
        highest = fmax(highest, samples[age]);

    int best = 0;
    for (int model = 0; model < FORECAST_MODELS; model++) {
        forecast->errors[model] =
            ERROR_MEMORY * forecast->errors[model] + fabs(forecast->guesses[model] - rate);
        forecast->guesses[model] =
            fmin(fmax(extrapolate(samples, windows[model]), 0), MAX_GROWTH * highest);
        if (forecast->errors[model] < forecast->errors[best])
            best = model;
    }
    return forecast->guesses[best];
}
