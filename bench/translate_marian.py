"""Translation with Marian from English to German, against CTranslate2.

By default the checkpoint has opus-mt-en-de's shape and random weights, and both sides write the
same number of tokens for every sentence. With --repo it is a published one.
"""

import race
import stand_ins
import translation_race

if __name__ == "__main__":
    parser = race.options(__doc__)
    parser.add_argument("--repo", help="such as Helsinki-NLP/opus-mt-en-de")
    options = parser.parse_args()
    connection = race.connect()
    if options.repo:
        name = race.load_model(connection, options.repo, options.models)
        model = translation_race.Translator(name, race.checkpoint(options.repo, options.models))
    else:
        folder = stand_ins.write("marian-random", options.data)
        name = race.load_model(connection, folder.name, folder.parent)
        model = translation_race.Translator(name, folder, "", stand_ins.MARIAN_OUTPUT_TOKENS)
    race.heading(f"Translation: {name}")
    translation_race.run(connection, model, options)
