"""Made-up forms that were written after the rules, and never tuned on. Replace them once they have been."""

from tests.privacy.secret_forms import forms

PASSWORDS = ["Gl4cierM00n", "tango#42!kilo", "sunflower1987"]
PLAIN_WORD = "velvetthunder"
KEYS = ["c71e05b9a3d84f62be190a7d5c3e8f46", "Xb7nQ2wK9sLd4Vt1Mz"]

PASSWORD_FORMS = forms(r"""
engine = create_engine(URL.create("postgresql", "app", "§", "db"))
mail_pwd = u'§'
ctx.load_cert_chain("a.pem", password=lambda: "§")
env.str("EMAIL_HOST_PASSWORD", "§")
click.option("--db-password", default="§")
assert body["password"] == "§"
Config(user="ops", passphrase='§')
password: process.env.PW || "§",
wrapper.find('#password').setValue('§')
btoa("admin:§")
params.set(`password`, `§`)
readonly rootPassword = signal('§');
@Value("${mail.password:#{'§'}}")
private var password: CharArray = "§".toCharArray()
Credentials.basic("bob", "§")
.setKeyStorePassword("§")
const string SaPassword = "§";
builder.AddParameter("password", "§", secret: true);
os.Setenv("MYSQL_PWD", "§")
smtp.PlainAuth("", "me@example.com", "§", "host")
let db_pass: String = "§".parse()?;
.env("PGPASSWORD", "§")
constexpr auto kPassword = "§"sv;
http_basic_authenticate_with name: "a", password: "§"
Hash::make('§')
const DB_PASS = '§';
[string]$AdminPassword = "§"
set "DB_PASSWORD=§"
declare -x LDAP_PASSWORD="§"
docker run -e MYSQL_ROOT_PASSWORD=§ mysql
- "GF_SECURITY_ADMIN_PASSWORD=§"
proxy.password	§
password = ["§"]
"Smtp": { "Pass": "§" }
<Resource username="a" password='§' />
<ConnectionPassword xsi:type="string">§</ConnectionPassword>
<env name="DB_PASSWORD" force="true" value="§"/>
wpa_passphrase=§
user "bob" password "§";
CREATE ROLE app LOGIN PASSWORD E'§';
EXEC sp_addlogin 'bob', '§'
db.createUser({user: "a", pwd: "§"})
mysql -h db -u a --password="§"
osql -U sa -P "§"
rclone config create r sftp pass=§
ansible-playbook -e "db_password=§" a.yml
keytool -genkey -keypass:§
gradle publish -PrepoPassword=§
svn co --username a --password § url
wmic /user:a /password:§ os
lftp -u bob,§ host
rdesktop -u bob -p § host
expect "assword:" { send "§\r" }
openssl passwd -6 §
pwd is § btw
temporary password -> §
**Admin password**: §
Username: bob⏎Password: §
try bob / § on the login page
la contraseña es §
""")

KEY_FORMS = forms(r"""
Anthropic(auth_token="§")
mapboxgl.accessToken = '§';
fetch(url, { headers: { 'X-Token': '§' } })
.header("Authorization", "Bearer " + "§")
private const val API_KEY: String = "§"
NewClient(WithAPIKey("§"))
analytics.load("§")
<key>APIKey</key>⏎	<string>§</string>
license_key: '§'
AWS Secret Access Key [None]: §
&client_secret=§&grant_type=code
gh auth login --with-token <<< §
snyk auth §
vercel deploy -t §
export HMAC_KEY="§"
Fernet(b"§")
here's the new key - §
the bot token I generated earlier was §
API key⏎-------⏎§
webhook signing secret	§
""")
