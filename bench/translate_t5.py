"""Translation with t5-small from English to German, against CTranslate2."""

import race
import translation_race

REPO = "google-t5/t5-small"

if __name__ == "__main__":
    options = race.options(__doc__).parse_args()
    connection = race.connect()
    model = translation_race.Translator(
        race.load_model(connection, REPO, options.models),
        race.checkpoint(REPO, options.models),
        prefix="translate English to German: ",
    )
    race.heading("Translation: t5-small")
    translation_race.run(connection, model, options)
