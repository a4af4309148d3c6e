# A Kazakh and English menu. The English steps use the default voice.
steps:
  welcome:
    voice: geko:Aigerim
    say: Сәлеметсіз бе! Қазақ тілі үшін бірді басыңыз.
    next: language
  language:
    say: For English, press 2.
    keys: {1: menu_kk, 2: menu_en}
    otherwise: menu_kk

  menu_kk:
    voice: geko:Aigerim
    say: Жұмыс уақытын білу үшін бірді басыңыз. Операторға қосылу үшін нөлді басыңыз.
    keys: {1: hours_kk, 0: person}
  hours_kk:
    voice: geko:Aigerim
    say: Біз сағат тоғыздан алтыға дейін жұмыс істейміз. Сау болыңыз!

  menu_en:
    say: For our hours, press 1. For a person, press 0.
    keys: {1: hours_en, 0: person}
  hours_en:
    say: We are open from 9am to 6pm. Goodbye!

  person:
    transfer: +15550100
