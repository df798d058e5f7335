"""A linear model reads the sparse n-grams, and XGBoost gets its out-of-fold output. For `init --example search`."""

from medalist import CleanText, LinearOutput, Settings, Tfidf, WordOverlap, XGBoost

query, title = CleanText("query"), CleanText("title")

settings = Settings(
    metric="qwk",
    features=[LinearOutput([Tfidf(title), Tfidf(title, "char", (3, 4))]), WordOverlap(query, title)],
    models=[XGBoost(max_depth=4)],
)
