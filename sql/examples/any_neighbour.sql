SELECT document FROM marked WHERE mention.degree > 0 LIMIT 1
