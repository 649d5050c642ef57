/* Scores one loan application with the predictor that the Makefile learns and exports. */
#include <math.h>
#include <stdio.h>

#include "credit.h"

int main(void)
{
    double row[CREDIT_FEATURES], probabilities[CREDIT_OUTPUTS];
    for (int feature = 0; feature < CREDIT_FEATURES; feature++) {
        row[feature] = NAN;
    }
    row[CREDIT_FEATURE_SENIORITY] = 9;
    row[CREDIT_FEATURE_INCOME] = 129;
    row[CREDIT_FEATURE_HOME] = CREDIT_HOME_RENT;
    row[CREDIT_FEATURE_RECORDS] = credit_code(CREDIT_FEATURE_RECORDS, "no");

    credit_predict(row, probabilities);
    printf("%s, by rule %s; probability of bad: %.3f\n", credit_class_names[credit_class(row)],
           credit_rule_names[credit_rule(row)], probabilities[CREDIT_CLASS_BAD]);
    return 0;
}
