"""Pages in other scripts than Latin, and the program that reads them."""

from functools import cache

from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont

from pagemill_cli.stack.programs import programs_directory
from pagemill_core.programs.installation import Installation
from pagemill_core.programs.tesseract import PACKAGES

RUSSIAN = (
    "Мельница стояла там, где река становится узкой,",
    "и девяносто лет она превращала тряпки в бумагу.",
    "Каждое утро мастер обходил сушильный чердак",
    "и записывал число листов в зелёную книгу.",
)
UKRAINIAN = (
    "Млин стояв там, де річка стає вузькою, і багато",
    "років він перетворював ганчір'я на білий папір.",
    "Щоранку майстер обходив сушильне горище, і всі",
    "аркуші він рахував та записував у свій зошит.",
)
GREEK = (
    "Ο μύλος βρισκόταν εκεί όπου στενεύει το ποτάμι",
    "και για ενενήντα χρόνια έφτιαχνε λευκό χαρτί.",
    "Κάθε πρωί ο επιστάτης μετρούσε όλα τα φύλλα",
    "και έγραφε τον αριθμό σε ένα πράσινο βιβλίο.",
)
HEBREW = (
    "הטחנה עמדה במקום שבו הנהר נעשה צר מאוד",
    "ובמשך תשעים שנה היא הפכה בדים לנייר לבן",
    "בכל בוקר ספר המנהל את כל הדפים שבחדר",
    "ורשם את המספר בתוך ספר ירוק וגדול",
)
VIETNAMESE = (
    "Nhà máy nằm ở nơi dòng sông trở nên hẹp lại,",
    "và trong chín mươi năm nó đã làm ra giấy trắng.",
    "Mỗi buổi sáng người quản lý đếm những tờ giấy",
    "rồi viết con số vào một cuốn sổ được bọc vải.",
)


@cache
def any_script_font():
    """Its name for reportlab, which neither joins letters nor reverses them."""
    fonts = Installation(programs_directory(), ["font-ttf-dejavu-sans-mono"])
    fonts.install(print)
    registerFont(TTFont("DejaVu", fonts.prefix / "fonts/DejaVuSans.ttf"))
    return "DejaVu"


def tesseract_folder():
    """The value for PAGEMILL_TESSERACT_DIR."""
    Installation(programs_directory(), PACKAGES).install(print)
    return str(programs_directory())


def written(lines, top=330):
    def paint(canvas):
        canvas.setFont(any_script_font(), 11)
        for row, line in enumerate(lines):
            if line in HEBREW:
                canvas.drawRightString(360, top - 17 * row, line[::-1])
            else:
                canvas.drawString(40, top - 17 * row, line)

    return paint
