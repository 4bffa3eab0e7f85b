/*
 * Predicts the next of a series of rates, as Mu does: lines are fitted to the last few samples, to
 * more and to many, and the one that has lately erred least is believed.
 */
#pragma once

#define FORECAST_SAMPLES 16
#define FORECAST_MODELS 4

/* Zeroed, it has seen nothing but zeros. */
struct forecast {
    double samples[FORECAST_SAMPLES]; /* newest first */
    double guesses[FORECAST_MODELS], errors[FORECAST_MODELS];
};

/* Takes a sample, and returns the prediction. */
double forecast_next(struct forecast *forecast, double rate);
