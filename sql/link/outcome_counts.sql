SELECT gold, correct, wrong, unjudged FROM linking_outcomes WHERE system = $system ORDER BY document
